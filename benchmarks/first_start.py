"""Seconds until a question can be asked, with no compiled kernels: on all cores, and in one process."""

import os
import subprocess
import sys
import tempfile

from benchmarks.common import print_table

START = """
import sys, time
start = time.perf_counter()
from segstudio.core.session import warm_up
if sys.argv[1:]:
    warm_up.compile_ahead()
warm_up.warm_up_drawing()
warm_up.warm_up_question()
print(time.perf_counter() - start)
"""


def seconds(cache, *arguments):
    def python(*words):
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return subprocess.run([sys.executable, *words], env=environment, capture_output=True, check=True)

    taken = float(python("-c", START, *arguments).stdout)
    if arguments:
        python("-m", "segstudio.core.rehearsal")  # Waits for the rest, which would slow the next run.
    return taken


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as alone, tempfile.TemporaryDirectory() as shared:
        times = seconds(alone), seconds(shared, "ahead"), seconds(shared)
    titles = "compiled in one process", "compiled on all cores", "any later start"
    rows = (
        [title, f"{each:.1f}", f"{each / times[0]:.2f}"] for title, each in zip(titles, times, strict=True)
    )
    print_table(["kernels", "seconds", "of one process's time"], rows)
