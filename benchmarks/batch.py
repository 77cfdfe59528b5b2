"""`segstudio segment --k` over 200 photographs, whole process: two cores, one core, and scikit-image."""

import os
import subprocess
import sys
import tempfile

from benchmarks.common import bsds_images, print_table, race

K = "300"
PEER = """
import sys
from pathlib import Path
from skimage import io, segmentation

for path in sorted(Path(sys.argv[1]).glob("*.jpg")):
    labels = segmentation.felzenszwalb(io.imread(path), scale=float(sys.argv[2]), sigma=0.5, min_size=5)
    io.imsave(Path(sys.argv[3], path.stem + ".tif"), labels.astype("uint16"), check_contrast=False)
"""


def run(cores, *arguments):
    """Run Python on some of the cores, with a new folder as the last argument."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(
            [sys.executable, *arguments, out],
            # Both sides keep their bytecode, as an installation does.
            env={name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"},
            check=True,
            capture_output=True,
            preexec_fn=lambda: os.sched_setaffinity(0, allowed),
        )


def main():
    images = bsds_images("train")
    folder = images[0].parent

    def ours(cores, source, *options):
        return lambda: run(cores, "-m", "segstudio", "segment", source, *options, "-o")

    rows = []
    for title, options, rounds in ((f"--k {K}", ("--k", K), 3), ("starter model", (), 1)):
        ours(2, images[0], *options)()  # Compiles the kernels, once for an installation.
        start = race({"": ours(2, images[0], *options)}, 3)[""]
        one, two = race({str(cores): ours(cores, folder, *options) for cores in (1, 2)}, rounds).values()
        rows.append([title, one, two, one / two, (one - start) / (two - start)])
    peer = race({"": lambda: run(2, "-c", PEER, folder, K)}, 1)[""]
    print_table(
        [
            f"{len(images)} images",
            "one core (s)",
            "two cores (s)",
            "speed-up",
            "without start-up",
            "x scikit-image",
        ],
        [[title, *(f"{value:.2f}" for value in (*values, peer / values[1]))] for title, *values in rows],
    )
    print(f"The scikit-image script takes {peer:.1f} s.")


if __name__ == "__main__":
    main()
