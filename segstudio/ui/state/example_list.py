"""The project's examples as thumbnails, newest first."""

from contextlib import suppress
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractListModel, QRect, QSize, Qt
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem, QWidget

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.imaging.labels import enlarge, renumber
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.examples import Example
from segstudio.core.project import ProjectImage, ProjectSettings
from segstudio.core.project.entries import require_unchanged
from segstudio.core.rendering.pictures import Scene
from segstudio.core.session.image_cache import ImageCache
from segstudio.core.session.lessons import lesson_of
from segstudio.core.session.tile_choice import rescaled
from segstudio.ui.services.theme import colours
from segstudio.ui.state.context import Context
from segstudio.ui.state.image_list import Index
from segstudio.ui.widgets.drawn_view import to_qimage
from segstudio.ui.widgets.parts import deferred, describe, tooltip

_CELL, _FRAME = QSize(78, 60), 3
_LONGEST_READ, _AT_A_TIME = 400, 4


class ExampleList(QListView):
    def __init__(self, context: Context) -> None:
        super().__init__(uniformItemSizes=True)
        self._rows = _Rows(context, self)
        self.setModel(self._rows)
        self.setItemDelegate(_Painter(self._rows, self))
        self.setFlow(QListView.Flow.LeftToRight)
        self.setWrapping(True)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setFrameShape(QListView.Shape.NoFrame)
        self.setMinimumHeight(_CELL.height())
        describe(self, "Examples")

    @property
    def selected(self) -> Example | None:
        return next((self._rows.examples[index.row()] for index in self.selectedIndexes()), None)

    def sizeHint(self) -> QSize:
        return _CELL


class _Rows(QAbstractListModel):
    def __init__(self, context: Context, view: QListView) -> None:
        super().__init__(view)
        self._state, self._jobs, self._view = context.state, context.jobs, view
        self.examples = self._state.examples[::-1]
        self._pictures: dict[Example, np.ndarray | None] = {}
        self._wanted: dict[Example, None] = {}
        self._fetch_soon = deferred(self, self._fetch, 100)
        self._state.examples_changed.connect(self._reload)
        self._state.images_changed.connect(self._pictures.clear)

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.examples)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        example = self.examples[index.row()]
        words = f"{example.kind.title()} of {example.image.name}"
        if role == Qt.ItemDataRole.DisplayRole:
            return words
        if role == Qt.ItemDataRole.ToolTipRole:
            if lesson := lesson_of(example):
                objects, gestures = counted(int(lesson.objects), "object"), int(lesson.gestures)
                words += f"\n{objects}, {counted(gestures, 'gesture')}; F1 {lesson.f1_before:.2f} before"
            return tooltip(f"{words}\nDouble-click to reopen it.")
        return None

    def picture(self, example: Example) -> np.ndarray | None:
        if example not in self._pictures:
            self._wanted[example] = None
            self._fetch_soon.start()
        return self._pictures.get(example)

    def _reload(self) -> None:
        self.beginResetModel()
        self.examples = self._state.examples[::-1]
        self.endResetModel()

    def _fetch(self) -> None:
        state, cache, settings = self._state, self._state.cache, self._state.settings
        # The rest are asked for again if they are still in view.
        wanted = {each: state.find(each.image) for each in list(self._wanted)[:_AT_A_TIME]}
        self._wanted.clear()
        side = round(_CELL.width() * self._view.devicePixelRatioF())

        def done(pictures: dict[Example, np.ndarray | None]) -> None:
            self._pictures.update(pictures)
            self._view.viewport().update()

        if not self._jobs.is_busy("example pictures"):
            self._jobs.submit(
                "example pictures",
                lambda _: {each: _draw(cache, each, image, settings, side) for each, image in wanted.items()},
                done,
                background=True,
            )


def _draw(
    cache: ImageCache, example: Example, image: ProjectImage | None, settings: ProjectSettings, side: int
) -> np.ndarray | None:
    with suppress(SegstudioError):  # Reopening it tells what is wrong.
        if image:
            require_unchanged(image)
            size = settings.working_sizes[0]
            if max(rescaled(example.rect, image.shape, image.shape_at(size))[2:]) > _LONGEST_READ:
                size = WorkingSize.parse(max(image.shape) * _LONGEST_READ // max(example.rect[2:]))
            rect = rescaled(example.rect, image.shape, image.shape_at(size))
            scene = Scene.of(*cache.tile_picture(image, settings.setup.bands, settings.contrast, size, rect))
            labels, zoom = enlarge(example.labels(), scene.shape), side / max(scene.shape)
            shown = max(round(rect.width * zoom), 1), max(round(rect.height * zoom), 1)
            return scene.with_regions(renumber(labels, labels > 0)).render(shown, zoom=zoom, style="colours")
    return None


class _Painter(QStyledItemDelegate):
    def __init__(self, rows: _Rows, view: QWidget) -> None:
        super().__init__(view)
        self._rows = rows

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return _CELL

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        frame = option.rect.adjusted(_FRAME, _FRAME, -_FRAME, -_FRAME)
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(Qt.PenStyle.NoPen)
            painter.setBrush(QColor(colours().accent))
            painter.drawRoundedRect(option.rect, 4, 4)
        painter.fillRect(frame, QColor(colours().well))
        if (pixels := self._rows.picture(self._rows.examples[index.row()])) is not None:
            picture = to_qimage(pixels)
            part = QRect(
                frame.topLeft(), picture.size().scaled(frame.size(), Qt.AspectRatioMode.KeepAspectRatio)
            )
            part.moveCenter(frame.center())
            painter.drawImage(part, picture)
        painter.restore()
