import os
import subprocess
import sys

USE = """
from numba.core import event
from skimage.data import astronaut

from segstudio.core import adaptive_segment, score_all, segment, starter_model
from segstudio.core.session import warm_up

warm_up.compile_ahead(lambda *_: print("waited"))
with event.install_recorder("numba:compile") as recorder:
    warm_up.warm_up_drawing()
    warm_up.warm_up_question()
    for pixels in (astronaut(), astronaut()[..., 0] / 255):
        for name, size in (("graph", "native"), ("graph", 400), ("merge", "native"), ("learned", 400)):
            score_all(pixels, adaptive_segment(pixels, starter_model(name), size).labels)
        segment(pixels, 100, "slic"), segment(pixels, 100, "edges")
print(*{each.data["dispatcher"].py_func.__name__ for _, each in recorder.buffer})
"""


def test_nothing_is_left_to_compile_after_compiling_ahead(tmp_path):
    def python(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.run([sys.executable, *arguments], env=environment, capture_output=True, check=True)

    python("-m", "segstudio.core.rehearsal")
    assert python("-c", USE).stdout.split() == []
