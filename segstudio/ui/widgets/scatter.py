"""The (log k, U_w) plane: verdicts, the fitted lines with their zones and doubt, and one tile's curve."""

import math
from collections.abc import Sequence

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPainterPath
from PySide6.QtWidgets import QGraphicsItem, QGraphicsPathItem

from segstudio.core.imaging.tiles import K_MAX, K_MIN
from segstudio.core.learning.ladder import TileStudy
from segstudio.core.model.fits import Fit, Line
from segstudio.core.model.verdicts import Verdict
from segstudio.core.session.assessment import Plane
from segstudio.ui.services import theme
from segstudio.ui.widgets import line_shapes
from segstudio.ui.widgets.plot import Plot
from segstudio.ui.widgets.point_cloud import PointCloud
from segstudio.ui.widgets.verdict_marks import draw_marker

_X_RANGE = math.log(K_MIN) - 0.25, math.log(K_MAX) + 0.75
_HOVER_REACH = 9
_SAMPLED_FITS = 40


class Scatter(Plot):
    point_hovered = Signal(object, QPoint)
    """The VerdictRecord under the mouse, or None, and the mouse's place on the screen."""
    point_clicked = Signal(object)

    def __init__(self) -> None:
        super().__init__("Verdicts by k and weighted uncertainty", "k (fine to coarse)", "U<sub>w</sub>")
        self._plane, self._shown = Plane(), np.empty(0, int)
        self._top = 0.0
        self._fits: tuple[Fit | None, Fit | None, TileStudy | None] = None, None, None
        self._hovered: int | None = None
        self.getAxis("bottom").setTicks([[(power * math.log(10), f"{10**power:,}") for power in range(5)]])
        self._zones, self._bands, self._other = self._path(0, 3), self._path(1, 2), self._path(2, 1)
        self._cloud = self._add(PointCloud(), 3)
        self.lines = self._path(4, 3)
        self._curve = self._add(pg.PlotCurveItem(antialias=True), 5)
        self._marks = self._add(pg.ScatterPlotItem(), 6)
        self._reach(0.5)
        self.restyle()

    def show_points(self, plane: Plane, shown: np.ndarray | None = None) -> None:
        """Draw a plane's verdicts, or those at the indexes `shown`."""
        self._plane, self._shown = plane, np.arange(len(plane.codes)) if shown is None else shown
        self._hovered = None
        self._cloud.show_points(np.column_stack([plane.log_k, plane.uw, plane.codes])[self._shown])
        self._reach(plane.uw.max(initial=0))

    def show_fit(self, fit: Fit | None, other: Fit | None, tile: TileStudy | None) -> None:
        """Draw the lines as they run for a tile, and those of `other` faintly."""
        if (fits := (fit, other, tile)) != self._fits:
            self._fits = fits
            self._draw_fits()

    def _draw_fits(self) -> None:
        (fit, other, tile), box = self._fits, self._box()
        ladder = {name: each[np.argsort(tile.ks)] for name, each in tile.columns.items()} if tile else {}
        self._other[0].setPath(_segments(other.lines(ladder)[::2] if other else (), box))
        if fit is None:
            for item in (*self._zones, *self._bands, *self.lines):
                item.setPath(QPainterPath())
            return
        lines, samples = fit.lines(ladder), fit.sample_lines(_SAMPLED_FITS, ladder)
        for item, line in zip(self.lines, lines, strict=True):
            item.setPath(_segments([line], box))
        for item, corners in zip(self._zones, line_shapes.zones(lines, box), strict=True):
            item.setPath(_polyline(corners))
        for item, side in zip(self._bands, (0, 2), strict=True):
            item.setPath(_polyline(line_shapes.band(lines[side], [sample[side] for sample in samples], box)))

    def show_curve(
        self, curve: Sequence[tuple[float, float]], marks: Sequence[tuple[float, float]] = ()
    ) -> None:
        """Draw a line through (k, U_w) pairs, and a ring round each of `marks`."""
        for item, pairs in ((self._curve, curve), (self._marks, marks)):
            ks, uws = np.reshape(pairs, (-1, 2)).T
            item.setData(np.log(ks), uws)
            self._reach(uws.max(initial=0))

    def restyle(self) -> None:
        super().restyle()
        colours, hues = theme.colours(), list(theme.VERDICT_COLOURS.values())
        for item, hue in zip(self._zones, hues, strict=False):
            item.setBrush(theme.faded(hue, 24))
        for item, hue in zip(self._bands, hues[::2], strict=True):
            item.setBrush(theme.faded(hue, 40))
        for item, hue, width in zip(self.lines, hues, (1.5, 2.5, 1.5), strict=False):
            item.setPen(self.pen(hue, width=width))
        self._other[0].setPen(self.pen(theme.faded(colours.muted, 130), style=Qt.PenStyle.DashLine))
        self._curve.setPen(self.pen(theme.faded(colours.text, 170), width=1))
        self._marks.setPen(self.pen(colours.text, width=1.8))
        self._marks.setBrush(QColor(0, 0, 0, 0))
        self._marks.setSize(13)

    def draw_key(self, painter: QPainter, place: QRectF) -> None:
        line = place.height() / 2
        for index, verdict in enumerate(Verdict):
            left = place.left() + 72 * index
            draw_marker(painter, verdict, QPointF(left + 5, place.top() + line / 2), 9, rim=False)
            painter.setPen(QColor(theme.colours().muted))
            painter.drawText(QRectF(left + 14, place.top(), 58, line), Qt.AlignmentFlag.AlignVCenter, verdict)
        painter.drawText(place, Qt.AlignmentFlag.AlignBottom, "Green line: the aim. Dashed: the other fit.")

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self._hover(self._nearest(event.position()), event.globalPosition().toPoint())

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if (index := self._nearest(event.position())) is not None:
            self.point_clicked.emit(self._plane.records[index])

    def leaveEvent(self, event: QEvent) -> None:
        self._hover(None, QPoint())

    def _hover(self, index: int | None, place: QPoint) -> None:
        if index is None or index != self._hovered:
            self._hovered = index
            self.setCursor(Qt.CursorShape.ArrowCursor if index is None else Qt.CursorShape.PointingHandCursor)
            self.point_hovered.emit(None if index is None else self._plane.records[index], place)

    def _nearest(self, position: QPointF) -> int | None:
        if not len(self._shown):
            return None
        view = self.getViewBox()
        point, (width, height) = (
            view.mapSceneToView(self.mapToScene(position.toPoint())),
            view.viewPixelSize(),
        )
        across, down = self._plane.log_k[self._shown] - point.x(), self._plane.uw[self._shown] - point.y()
        distances = np.hypot(across / width, down / height)
        return int(self._shown[distances.argmin()]) if distances.min() <= _HOVER_REACH else None

    def _reach(self, uw: float) -> None:
        """The axis only grows, so that the points stay put from tile to tile."""
        top = min(math.ceil(uw * 10 + 0.2) / 10, 1.02)
        if top > self._top:
            self._top = top
            left, bottom, right, _ = self._box()
            self.setRange(xRange=(left, right), yRange=(bottom, top), padding=0)
            self._draw_fits()

    def _box(self) -> line_shapes.Box:
        return _X_RANGE[0], -0.025 * self._top, _X_RANGE[1], self._top

    def _add(self, item: QGraphicsItem, layer: int) -> pg.GraphicsObject:
        item.setZValue(layer)
        self.getViewBox().addItem(item, ignoreBounds=True)
        return item

    def _path(self, layer: int, count: int) -> list[QGraphicsPathItem]:
        items = [self._add(QGraphicsPathItem(), layer) for _ in range(count)]
        for item in items:
            item.setPen(pg.mkPen(None))
        return items


def _polyline(points: np.ndarray) -> QPainterPath:
    return pg.arrayToQPath(points[:, 0], points[:, 1]) if len(points) else QPainterPath()


def _segments(lines: Sequence[Line], box: line_shapes.Box) -> QPainterPath:
    path = QPainterPath()
    for line in lines:
        path.addPath(_polyline(line_shapes.segment(line, box)))
    return path
