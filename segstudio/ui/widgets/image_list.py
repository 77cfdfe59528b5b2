"""The project's images, with thumbnails and the number of verdicts on each."""

from contextlib import suppress
from typing import Any

import numpy as np
from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import QListView, QStyle, QStyledItemDelegate, QStyleOptionViewItem

from segstudio.core.errors import SegstudioError
from segstudio.core.progress import Progress
from segstudio.core.project import ImageState, ProjectImage
from segstudio.core.words import counted
from segstudio.ui.theme import colours, faded
from segstudio.ui.widgets.canvas import to_qimage
from segstudio.ui.widgets.parts import deferred, describe, tooltip
from segstudio.ui.workspace import Context

Index = QModelIndex | QPersistentModelIndex
_THUMBNAIL = QSize(48, 36)
_THUMBNAIL_SIDE = 112


class ImageList(QListView):
    """It follows the current image. `chosen` is emitted when the user picks one."""

    chosen = Signal(object)

    def __init__(self, context: Context) -> None:
        super().__init__()
        self._state, self._jobs = context.state, context.jobs
        self._rows = _Rows(self, context)
        self._wanted: dict[ProjectImage, None] = {}
        self._tried: set[ProjectImage] = set()
        self._following = False
        self.setModel(self._rows)
        self.setItemDelegate(_Painter(self))
        self.setUniformItemSizes(True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        describe(self, "Images")
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.addActions(
            [context.actions[name] for name in ("add_images", "remove_image", "remove_folder", "find_images")]
        )
        self._fetch_soon = deferred(self, self._fetch, 20)
        follow_soon = deferred(self, self._follow)
        self._state.images_changed.connect(self._reload)
        self._state.settings_changed.connect(self._reload)
        self._state.current_changed.connect(follow_soon.start)
        self._state.verdicts_changed.connect(follow_soon.start)
        self._reload()

    def thumbnail(self, image: ProjectImage) -> np.ndarray | None:
        """The thumbnail if it is at hand; otherwise it is fetched."""
        settings = self._state.settings
        ready = self._state.library.ready_overview(
            image, settings.setup.bands, settings.contrast, _THUMBNAIL_SIDE
        )
        if ready is not None:
            self._tried.discard(image)
        elif image not in self._tried:
            self._wanted[image] = None
            self._fetch_soon.start()
        return ready

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid() and not self._following:
            self.chosen.emit(self._rows.images[current.row()].ref)

    def _reload(self) -> None:
        self._tried.clear()
        self._rows.reload()
        self._follow()

    def _follow(self) -> None:
        if image := self._state.image:
            self._following = True
            self.setCurrentIndex(self._rows.index(self._state.row_of[image.ref]))
            self._following = False
        self.viewport().update()

    def _fetch(self) -> None:
        library, settings = self._state.library, self._state.settings
        images = list(self._wanted)[-3:]  # The rest are asked for again if they are still in view.
        self._wanted.clear()

        def work(progress: Progress) -> None:
            for image in images:
                with suppress(SegstudioError):  # Its tiles tell the user what is wrong.
                    library.overview(image, settings.setup.bands, settings.contrast, _THUMBNAIL_SIDE)

        def done(_: None) -> None:
            self._tried.update(images)
            self.viewport().update()

        if not self._jobs.is_busy("thumbnails"):
            self._jobs.submit("thumbnails", work, done, background=True)


class _Rows(QAbstractListModel):
    def __init__(self, parent: QListView, context: Context) -> None:
        super().__init__(parent)
        self._state = context.state
        self.reload()

    def reload(self) -> None:
        self.beginResetModel()
        self.images = self._state.images
        self.endResetModel()

    def detail(self, image: ProjectImage) -> str:
        count = self._state.verdicts.per_image[image.ref]
        verdicts = counted(count, "verdict") if count else "Not judged"
        return (
            verdicts if image.state is ImageState.PRESENT else f"{image.state.title()} · {verdicts.lower()}"
        )

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.images)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        image = self.images[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return image.ref.name
        if role == Qt.ItemDataRole.AccessibleDescriptionRole:
            return self.detail(image)
        if role == Qt.ItemDataRole.ToolTipRole:
            size = f"\n{image.shape[1]:,} × {image.shape[0]:,} pixels" if image.shape[0] else ""
            return tooltip(f"{image.path}{size}\n{self.detail(image)}")
        return None


class _Painter(QStyledItemDelegate):
    def __init__(self, view: ImageList) -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(100, max(_THUMBNAIL.height(), 2 * option.fontMetrics.height()) + 8)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        rows, shades, rect = self._view._rows, colours(), option.rect
        image = rows.images[index.row()]
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QColor(shades.text) if self._view.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(faded(shades.accent, 45))
            painter.drawRoundedRect(rect.adjusted(1, 1, -1, -1), 5, 5)
        frame = QRect(rect.topLeft(), _THUMBNAIL).translated(4, (rect.height() - _THUMBNAIL.height()) // 2)
        if (pixels := self._view.thumbnail(image)) is None:
            painter.fillRect(frame, QColor(shades.well))
        else:
            picture = to_qimage(pixels)
            part = QRect(
                picture.rect().topLeft(),
                _THUMBNAIL.scaled(picture.size(), Qt.AspectRatioMode.KeepAspectRatio),
            )
            part.moveCenter(picture.rect().center())
            painter.drawImage(frame, picture, part)
        words = rect.adjusted(_THUMBNAIL.width() + 12, 4, -4, -4)
        detail_colour = shades.muted if image.state is ImageState.PRESENT else shades.warning_text
        for line, colour, edge, cut in (
            (image.ref.name, shades.text, Qt.AlignmentFlag.AlignTop, Qt.TextElideMode.ElideMiddle),
            (rows.detail(image), detail_colour, Qt.AlignmentFlag.AlignBottom, Qt.TextElideMode.ElideRight),
        ):
            painter.setPen(QColor(colour))
            painter.drawText(words, edge, option.fontMetrics.elidedText(line, cut, words.width()))
        painter.restore()
