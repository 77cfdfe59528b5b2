"""The current image with its tile grid, coloured by verdicts, and the tile's place in it."""

from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter, QPaintEvent, QPen, QTransform
from PySide6.QtWidgets import QWidget

from segstudio.core.imaging.tiles import Rect
from segstudio.core.model.verdicts import Verdict
from segstudio.core.project import ProjectImage
from segstudio.core.session.cursor import Cursor
from segstudio.ui.services.theme import VERDICT_COLOURS, colours, faded
from segstudio.ui.state.context import Context
from segstudio.ui.state.overviews import Overviews
from segstudio.ui.widgets.drawn_view import to_qimage
from segstudio.ui.widgets.parts import deferred, describe

_OVERVIEW_SIDE = 480


class TileMap(QWidget):
    tile_chosen = Signal(object)

    def __init__(self, context: Context, cursor: Cursor) -> None:
        super().__init__()
        self._state, self._cursor = context.state, cursor
        self._overviews = Overviews(context, _OVERVIEW_SIDE, self)
        self._image: ProjectImage | None = None
        self._pixels: np.ndarray | None = None
        describe(self, "Tiles of this image", "Click a tile to go to it. Colours show its verdicts.")
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        soon = deferred(self, self._refresh)
        state = self._state
        for signal in (cursor.moved, state.current_changed, state.verdicts_changed, self._overviews.changed):
            signal.connect(lambda: soon.start())
        self._refresh()

    def sizeHint(self) -> QSize:
        return QSize(180, 160)

    def paintEvent(self, event: QPaintEvent) -> None:
        image, size = self._image, self._state.size
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(colours().well))
            if image is None or self._pixels is None or not image.suits(size):
                return
            transform, grid = self._transform(image), image.grid(size, self._state.settings.setup.tile_size)

            def placed(rect: Rect) -> QRectF:
                return transform.mapRect(QRectF(*rect))

            whole = placed(Rect.whole(image.shape_at(size)))
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(whole, to_qimage(self._pixels))
            if placed(grid.rect(0, 0)).height() > 5:
                painter.setPen(QPen(QColor(255, 255, 255, 110), 0))
                xs = (transform.map(QPointF(x, 0)).x() for x in _borders(grid.xs, grid.width))
                ys = (transform.map(QPointF(0, y)).y() for y in _borders(grid.ys, grid.height))
                across = [QLineF(whole.left(), y, whole.right(), y) for y in ys]
                painter.drawLines(across + [QLineF(x, whole.top(), x, whole.bottom()) for x in xs])
            tiles: dict[Rect, list[Verdict]] = defaultdict(list)
            for record in self._state.verdicts.of_image(image.ref):
                if record.tile and record.working_size == size:
                    tiles[record.tile.rect].append(record.verdict)
            for rect, verdicts in tiles.items():
                _draw_shares(painter, placed(rect), Counter(verdicts))
            if (question := self._cursor.question) and question.tile.image == image.ref:
                painter.setRenderHint(QPainter.RenderHint.Antialiasing)
                for colour, width in ((QColor(0, 0, 0, 170), 4), (QColor("white"), 2)):
                    painter.setPen(QPen(colour, width))
                    painter.drawRect(placed(question.tile.rect).adjusted(1, 1, -1, -1))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        image, size, tile_size = self._image, self._state.size, self._state.settings.setup.tile_size
        if image and image.suits(size):
            point, grid = (
                self._transform(image).inverted()[0].map(event.position()),
                image.grid(size, tile_size),
            )
            row, col = grid.nearest(point.x(), point.y())
            self.tile_chosen.emit(image.tile(size, tile_size, row * len(grid.xs) + col))

    def _transform(self, image: ProjectImage) -> QTransform:
        height, width = image.shape_at(self._state.size)
        zoom = min(self.width() / width, self.height() / height)
        return QTransform(
            zoom, 0, 0, zoom, (self.width() - width * zoom) / 2, (self.height() - height * zoom) / 2
        )

    def _refresh(self) -> None:
        """The last picture stays while the next is on its way, which spares the eye a flash."""
        image = self._state.image
        if image is None or not image.suits(self._state.size):
            self._image = None
        elif (pixels := self._overviews.get(image)) is not None or image in self._overviews.unreadable:
            self._image, self._pixels = image, pixels
        self.update()


def _borders(starts: tuple[int, ...], size: int) -> list[float]:
    """Tiles may overlap or stand apart, so a border is drawn midway."""
    return [(before + size + after) / 2 for before, after in pairwise(starts)]


def _draw_shares(painter: QPainter, rect: QRectF, counts: Counter[Verdict]) -> None:
    left = rect.left()
    for verdict in Verdict:
        part = QRectF(left, rect.top(), rect.width() * counts[verdict] / counts.total(), rect.height())
        painter.fillRect(part, faded(VERDICT_COLOURS[verdict], 95))
        painter.fillRect(part.adjusted(0, part.height() * 0.85, 0, 0), QColor(VERDICT_COLOURS[verdict]))
        left = part.right()
