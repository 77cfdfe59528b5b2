"""What the window's benchmarks share: a stopwatch, a screen and a home of their own, and photographs."""

import os
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PySide6.QtCore import QObject, Qt, QTimer


class Stalls(QObject):
    """The gaps between turns of the event loop, in seconds."""

    def __init__(self) -> None:
        super().__init__()
        self.gaps: list[float] = []
        self._last = time.perf_counter()
        self.timer = QTimer(self, interval=1, timerType=Qt.TimerType.PreciseTimer)
        self.timer.timeout.connect(self._tick)
        self.timer.start()

    def _tick(self) -> None:
        now = time.perf_counter()
        self.gaps.append(now - self._last)
        self._last = now


def own_home(scratch: Path) -> dict[str, str]:
    """The variables that keep preferences and logs away from the user's."""
    return {f"XDG_{kind}_HOME": str(scratch / "home") for kind in ("CONFIG", "DATA", "STATE")}


@contextmanager
def virtual_screen(size: str = "1280x720") -> Iterator[Path]:
    """Run an Xvfb for the windows opened inside, and give a scratch folder.

    The server ends with its last client, since Qt aborts if it goes first.
    """
    server = subprocess.Popen(
        ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-terminate", "20"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    )
    with tempfile.TemporaryDirectory() as scratch:
        display = f":{server.stdout.readline().strip()}"
        os.environ.update(own_home(Path(scratch)), DISPLAY=display, QT_QPA_PLATFORM="xcb")
        yield Path(scratch)


def sample_photos(scratch: Path, size: tuple[int, int] = (480, 360)) -> Path:
    """A folder of the photographs that scikit-image ships."""
    import skimage.data
    from PIL import Image

    folder = scratch / "photos"
    folder.mkdir()
    for name in ("astronaut", "camera", "chelsea", "coffee", "rocket"):
        Image.fromarray(getattr(skimage.data, name)()).resize(size).save(folder / f"{name}.png")
    return folder


def large_photo(scratch: Path, megapixels: float) -> Path:
    """Four by three, and tiled from a photograph so that it has detail at every zoom."""
    import numpy as np
    import skimage.data
    from PIL import Image

    path, unit = scratch / "large.tif", round((megapixels * 1e6 / 12) ** 0.5)
    Image.fromarray(np.tile(skimage.data.coffee(), (8, 7, 1))[: 3 * unit, : 4 * unit]).save(path)
    return path
