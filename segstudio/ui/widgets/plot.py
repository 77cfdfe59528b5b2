"""A plot in the window's colours, which can save itself as a picture."""

from pathlib import Path

import pyqtgraph as pg
from PySide6.QtCore import QEvent, QRectF, Qt
from PySide6.QtGui import QImage, QPaintDevice, QPainter
from PySide6.QtSvg import QSvgGenerator
from PySide6.QtWidgets import QGraphicsItem

from segstudio.core.errors import SegstudioError
from segstudio.core.io.atomic import atomic_path
from segstudio.ui.theme import colours

_PNG_SCALE = 3


class Plot(pg.PlotWidget):
    """Subclasses make their items, then call `restyle`, which they extend."""

    def __init__(self, name: str, x_label: str = "", y_label: str = "") -> None:
        self._axis_labels: dict[str, str] = {}
        super().__init__(enableMenu=False)
        self._axis_labels = {"bottom": x_label, "left": y_label}
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setAntialiasing(True)
        self.setMouseEnabled(False, False)
        self.hideButtons()
        for side in self._axis_labels:
            self.getAxis(side).setStyle(tickLength=3, maxTickLevel=0, hideOverlappingLabels=False)
            self.getAxis(side).enableAutoSIPrefix(False)

    def restyle(self) -> None:
        self.setBackground(colours().panel)
        for side, label in self._axis_labels.items():
            axis = self.getAxis(side)
            axis.setPen(colours().border)
            axis.setTextPen(colours().muted)
            if label:
                axis.setLabel(label, color=colours().muted)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._axis_labels and self.parent():
            self.restyle()

    def save(self, path: Path, inputs: list[Path]) -> None:
        """Write an SVG or PNG file, by the path's suffix."""
        if path.suffix.lower() not in (".png", ".svg"):
            raise SegstudioError(f"{path} cannot be written: its name must end in .png or .svg.")
        with atomic_path(path, inputs) as temporary:
            temporary.touch()
            if path.suffix.lower() == ".svg":
                drawing = QSvgGenerator()
                drawing.setFileName(str(temporary))
                drawing.setSize(self.size())
                drawing.setViewBox(self.rect())
                drawing.setResolution(self.logicalDpiX())
                drawing.setTitle(self.accessibleName())
                self._draw_on(drawing, 1)
            else:
                image = QImage(self.size() * _PNG_SCALE, QImage.Format.Format_RGB32)
                self._draw_on(image, _PNG_SCALE)
                if not image.save(str(temporary)):
                    raise OSError("the picture could not be stored")

    def _draw_on(self, device: QPaintDevice, scale: int) -> None:
        """Items are drawn as shapes here, not from their cached pixels."""
        caching = {item: item.cacheMode() for item in self.scene().items()}
        exporting = [item for item in caching if hasattr(item, "setExportMode")]
        for item in caching:
            item.setCacheMode(QGraphicsItem.CacheMode.NoCache)
        for item in exporting:
            item.setExportMode(True, {"antialias": True, "resolutionScale": scale})
        with QPainter(device) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.render(painter, QRectF(0, 0, self.width() * scale, self.height() * scale))
        for item in exporting:
            item.setExportMode(False)
        for item, mode in caching.items():
            item.setCacheMode(mode)
