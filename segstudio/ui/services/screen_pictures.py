"""Pictures that the window drew, on their way to a file."""

from pathlib import Path

import numpy as np
from PySide6.QtGui import QImage

from segstudio.core.io.write.atomic import atomic_path
from segstudio.core.io.write.label_files import write_png

Drawing = np.ndarray | bytes
"""RGB pixels, or an SVG document."""


def rgb_of(image: QImage) -> np.ndarray:
    image = image.convertToFormat(QImage.Format.Format_RGBX8888)
    return np.array(image.constBits()).reshape(image.height(), image.width(), 4)[..., :3]


def write_drawing(drawing: Drawing, path: Path, inputs: list[Path]) -> str:
    with atomic_path(path, inputs) as temporary:
        temporary.write_bytes(drawing) if isinstance(drawing, bytes) else write_png(temporary, drawing)
    return "the picture"
