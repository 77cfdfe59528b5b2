"""A plot in the window's colours, which can draw itself for a file."""

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QBuffer, QEvent, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPaintDevice, QPainter, QPen
from PySide6.QtSvg import QSvgGenerator

from segstudio.ui.services.screen_pictures import rgb_of
from segstudio.ui.services.theme import colours

_PNG_SCALE = 3
_KEY_HEIGHT = 44
_RESTYLING = QEvent.Type.PaletteChange, QEvent.Type.DevicePixelRatioChange


class Plot(pg.PlotWidget):
    """Subclasses make their items, then call `restyle`, which they extend."""

    def __init__(self, name: str, x_label: str = "", y_label: str = "") -> None:
        self._axis_labels: dict[str, str] = {}
        self._export_scale = 0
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

    def pen(self, colour: QColor | str, width: float = 1, **style: Qt.PenStyle) -> QPen:
        """Its width is in the window's units: pyqtgraph's pens count the pixels of the device."""
        return pg.mkPen(colour, width=width * (self._export_scale or self.devicePixelRatioF()), **style)

    def draw_key(self, painter: QPainter, place: QRectF) -> None:
        """For subclasses: explain the marks, in a strip under a saved picture."""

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
        if event.type() in _RESTYLING and self._axis_labels and self.parent():
            self.restyle()

    def as_pixels(self) -> np.ndarray:
        image = QImage((self.size() + QSize(0, _KEY_HEIGHT)) * _PNG_SCALE, QImage.Format.Format_RGB32)
        self._draw_on(image, _PNG_SCALE)
        return rgb_of(image)

    def as_svg(self) -> bytes:
        size, document = self.size() + QSize(0, _KEY_HEIGHT), QBuffer()
        drawing = QSvgGenerator(QSvgGenerator.SvgVersion.Svg11)  # SVG Tiny cannot clip.
        drawing.setOutputDevice(document)
        drawing.setSize(size)
        drawing.setViewBox(QRect(0, 0, size.width(), size.height()))
        drawing.setResolution(self.logicalDpiX())
        drawing.setTitle(self.accessibleName())
        self._draw_on(drawing, 1)
        return bytes(document.data().data())

    def _draw_on(self, device: QPaintDevice, scale: int) -> None:
        exporting = [item for item in self.scene().items() if hasattr(item, "setExportMode")]
        for item in exporting:
            item.setExportMode(True, {"antialias": True, "resolutionScale": scale})
        self._export_scale = scale
        self.restyle()
        with QPainter(device) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            self.render(painter, QRectF(0, 0, self.width() * scale, self.height() * scale))
            painter.scale(scale, scale)
            painter.setFont(self.font())
            key = QRectF(0, self.height(), self.width(), _KEY_HEIGHT)
            painter.fillRect(key, QColor(colours().panel))
            self.draw_key(painter, key.adjusted(12, 2, 0, -4))
        self._export_scale = 0
        self.restyle()
        for item in exporting:
            item.setExportMode(False)
