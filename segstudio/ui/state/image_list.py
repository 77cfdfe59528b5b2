"""The project's images, with thumbnails and the number of verdicts on each."""

from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QPersistentModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QColor, QPainter
from PySide6.QtWidgets import (
    QFrame,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from segstudio.core._support.words import counted
from segstudio.core.project import ImageState, ProjectImage
from segstudio.ui.services.theme import colours
from segstudio.ui.state.context import Context
from segstudio.ui.state.overviews import Overviews
from segstudio.ui.widgets.drawn_view import to_qimage
from segstudio.ui.widgets.parts import (
    GAP,
    STRETCH,
    column,
    deferred,
    describe,
    row,
    text,
    tool_button,
    tooltip,
)

Index = QModelIndex | QPersistentModelIndex
_THUMBNAIL = QSize(48, 36)
_THUMBNAIL_SIDE = 112


class ImagePanel(QFrame):
    """The list under the number of images, with the buttons that add some."""

    def __init__(self, context: Context, *below: tuple[QWidget, int]) -> None:
        super().__init__()
        self._state, self.list, self._count = context.state, ImageList(context), text(role="heading")
        self.setObjectName("panel")
        adding = (tool_button(context.actions[name]) for name in ("add_images", "add_folder"))
        self.setLayout(column(row(self._count, STRETCH, *adding, gap=0), (self.list, 3), *below, margin=GAP))
        self._state.images_changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        self._count.setText(counted(len(self._state.images), "image"))


class ImageList(QTableView):
    """It follows the current image. `chosen` is emitted when the user picks one.

    A list view would ask Python about every row whenever some are added; a table asks about those in view.
    """

    chosen = Signal(object)

    def __init__(self, context: Context) -> None:
        super().__init__(showGrid=False)
        self._state, self._warn = context.state, context.warn
        self._rows = _Rows(context, self)
        self._following = False
        self.setModel(self._rows)
        self.setItemDelegate(_Painter(self._rows, self))
        self.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.setTabKeyNavigation(False)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.verticalHeader().setDefaultSectionSize(
            max(_THUMBNAIL.height(), 2 * self.fontMetrics().height()) + 8
        )
        for header in (self.horizontalHeader(), self.verticalHeader()):
            header.hide()
        describe(self, "Images")
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.addActions(
            [context.actions[name] for name in ("add_images", "remove_image", "remove_folder", "find_images")]
        )
        follow_soon = deferred(self, self._follow)
        self._rows.modelReset.connect(self._follow)
        self._rows.thumbnails.changed.connect(self.viewport().update)
        self._state.current_changed.connect(follow_soon.start)
        self._state.verdicts_changed.connect(follow_soon.start)
        self._state.examples_changed.connect(follow_soon.start)
        follow_soon.start()

    def currentChanged(self, current: Index, previous: Index) -> None:
        super().currentChanged(current, previous)
        if current.isValid() and not self._following:
            image = self._rows.images[current.row()]
            self.chosen.emit(image.ref)
            if advice := self._rows.advice(image):
                self._warn(advice)

    def _follow(self) -> None:
        if image := self._state.image:
            self._following = True
            self.setCurrentIndex(self._rows.index(self._state.row_of[image.ref]))
            self._following = False
        self.viewport().update()


class _Rows(QAbstractListModel):
    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(parent)
        self._state, self.images = context.state, context.state.images
        self.thumbnails = Overviews(context, _THUMBNAIL_SIDE, self)
        self._state.images_changed.connect(self._reload)

    def trouble(self, image: ProjectImage) -> str:
        if image.state is not ImageState.PRESENT:
            return image.state.title()
        return f"Too {misfit}" if (misfit := self.thumbnails.misfits.get(image)) else ""

    def detail(self, image: ProjectImage) -> str:
        count, trouble = len(self._state.verdicts.of_image(image.ref)), self.trouble(image)
        counts = {"example": len(self._state.examples_of(image.ref)), "verdict": count}
        done = (counted(count, name) for name, count in counts.items() if count)
        return " · ".join(filter(None, (trouble, *done))) or "Not judged"

    def advice(self, image: ProjectImage) -> str:
        misfit, limits = self.thumbnails.misfits.get(image), self._state.settings.setup.bands.range
        if not (misfit and limits):
            return ""
        return (
            f"{image.ref.name} is too {misfit} for this project's intensity range, {limits[0]:g} to "
            f"{limits[1]:g}. Change the range in Settings, or give such images a project of their own."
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
            return tooltip(f"{image.path}{size}\n{self.advice(image) or self.detail(image)}")
        return None

    def _reload(self) -> None:
        self.beginResetModel()
        self.images = self._state.images
        self.endResetModel()


class _Painter(QStyledItemDelegate):
    def __init__(self, rows: _Rows, view: QWidget) -> None:
        super().__init__(view)
        self._rows, self._view = rows, view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        rows, shades, rect = self._rows, colours(), option.rect
        image = rows.images[index.row()]
        painter.fillRect(rect, QColor(shades.panel))
        painter.save()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        if option.state & QStyle.StateFlag.State_Selected:
            painter.setPen(QColor(shades.text) if self._view.hasFocus() else Qt.PenStyle.NoPen)
            painter.setBrush(QColor(shades.selection))
            painter.drawRoundedRect(rect.adjusted(1, 1, -1, -1), 5, 5)
        frame = QRect(rect.topLeft(), _THUMBNAIL).translated(4, (rect.height() - _THUMBNAIL.height()) // 2)
        if (pixels := rows.thumbnails.get(image)) is None:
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
        detail_colour = shades.warning_text if rows.trouble(image) else shades.muted
        for line, colour, edge, cut in (
            (image.ref.name, shades.text, Qt.AlignmentFlag.AlignTop, Qt.TextElideMode.ElideMiddle),
            (rows.detail(image), detail_colour, Qt.AlignmentFlag.AlignBottom, Qt.TextElideMode.ElideRight),
        ):
            painter.setPen(QColor(colour))
            painter.drawText(words, edge, option.fontMetrics.elidedText(line, cut, words.width()))
        painter.restore()
