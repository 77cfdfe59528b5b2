"""The panes on the screen, with one zoom and one hovered place between them."""

from PySide6.QtCore import QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from segstudio.core.imaging.tiles import Rect
from segstudio.ui.services.viewing import Viewport, ViewStyle
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.layers import RegionLayer
from segstudio.ui.tune.pane import Pane
from segstudio.ui.widgets.parts import deferred

_GAP, _SMALLEST_SEEN = 4, 10
_SIDE_BY_SIDE = 1.25
"""How much larger two pictures must get before they are stacked."""


class Panes(QWidget):
    region_told = Signal(str)
    """The hovered region in words, or nothing."""
    pointed = Signal(str)

    def __init__(self, controller: TuneController, viewport: Viewport, style: ViewStyle) -> None:
        super().__init__()
        self._controller, self._viewport = controller, viewport
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(330, 250)
        self.setAccessibleName("Preview")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.panes = [Pane(f"Picture {number}", viewport, style) for number in range(1, 5)]
        self._linked: list[Pane] = []
        self._hovered = self.panes[0], -1, -1
        self._count = 1
        self._digest = ""
        for pane in self.panes:
            pane.setParent(self)
            self.link(pane)
        # A brief gap between two images keeps the old picture, which spares the eye a flash.
        self._draw_soon = deferred(self, self._draw, 150)
        controller.changed.connect(self._refresh)
        viewport.changed.connect(self._tell_middle)

    def link(self, pane: Pane) -> None:
        """Make a pane share the hovered place, open tiles and take boxes."""
        self._linked.append(pane)
        pane.hovered.connect(lambda x, y: self._hover(pane, x, y))
        pane.clicked.connect(lambda x, y: self._click(pane, x, y))
        pane.pointed.connect(self.pointed)
        pane.box_drawn.connect(self._take_box)

    def reveal(self, layer: RegionLayer, label: int) -> None:
        """Zoom in on an object that is too small to make out, and pan to one that is out of sight."""
        pane, (height, width) = self.panes[0], layer.place.info.shape
        box = QRectF(*layer.scene.box_of(label))
        shown = pane.transform(layer.scene).mapRect(box)
        side = max(shown.width(), shown.height())
        if side < _SMALLEST_SEEN:
            self._viewport.zoom(2 * _SMALLEST_SEEN / side)
        if side < _SMALLEST_SEEN or not QRectF(pane.rect()).contains(shown):
            x, y = layer.pixel_at(int(box.center().x()), int(box.center().y()))
            self._viewport.move_to(QPointF(x / width, y / height))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.panes[0].accept_box()
        else:
            super().keyPressEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._place()

    def _refresh(self) -> None:
        controller = self._controller
        picture = controller.picture
        arrived = picture and (controller.model is None or picture.subject.image.ref.digest == self._digest)
        if (
            arrived
            or controller.large.overview
            or "adaptive" in controller.layers
            or controller.problems
            or self.panes[0].layer is None
        ):
            self._draw()
        elif not self._draw_soon.isActive():
            self._draw_soon.start()

    def _draw(self) -> None:
        self._draw_soon.stop()
        controller, arrangement = self._controller, self._controller.arrangement
        layers = [controller.layer_to_show(key) for key in arrangement.keys]
        image = controller.frames.image
        if image and (controller.picture or controller.large.overview) and image.ref.digest != self._digest:
            self._digest = image.ref.digest
            self._viewport.fit()
        under = layers.pop() if arrangement.layout == "wipe" else None
        self._count = len(layers) if any(layers) else 1
        for pane, layer in zip(self.panes, layers, strict=False):
            pane.show_layer(layer, under, self._placeholder())
        for pane in self.panes[len(layers) :]:
            pane.show_layer(None)
        for pane in self._linked:
            selected = pane.scene and (label := self._selection(pane)) and pane.scene.box_of(label)
            mark = QRectF(*selected).adjusted(-2, -2, 2, 2) if selected else self._tile()
            pane.show_marks(mark, controller.box.drawing and pane in self.panes)
        self._place()
        self._hover(*self._hovered)

    def _selection(self, pane: Pane) -> int:
        """The label of the object that the Objects page has selected, if the pane shows its result."""
        controller, layer = self._controller, self._controller.listed
        is_shown = layer and pane.layer is layer and controller.arrangement.page == "objects"
        return layer.label_of(controller.objects.selected) if layer and is_shown else 0

    def _placeholder(self) -> str:
        controller = self._controller
        if controller.frames.image is None:
            return "Drop images or a folder here, or press Ctrl+I."
        if controller.problems or controller.queue.stopped:
            return " ".join(controller.problems)
        return f"Preparing {controller.frames.image.ref.name}…"

    def _tile(self) -> QRectF | None:
        picture, index = self._controller.picture, self._controller.inspection.index
        if picture is None or index is None:
            return None
        grid, (height, width) = picture.prepared.grid, picture.prepared.normalised.shape
        rect = grid.rect(*divmod(index, grid.shape[1]))
        down, across = picture.scene.shape[0] / height, picture.scene.shape[1] / width
        return QRectF(rect.x * across, rect.y * down, rect.width * across, rect.height * down)

    def _place(self) -> None:
        """In as many columns as make the pictures largest."""
        count, place = self._count, self.panes[0].place
        height, width = place.info.shape if place else (3, 4)

        def merit(columns: int) -> float:
            zoom = min(self.width() / columns / width, self.height() * columns / count / height)
            return zoom * (_SIDE_BY_SIDE if columns == 2 else 1)

        columns = max((each for each in range(1, count + 1) if count % each == 0), key=merit)
        across, down = (self.width() + _GAP) // columns, (self.height() + _GAP) * columns // count
        for index, pane in enumerate(self.panes):
            pane.setVisible(index < count)
            pane.setGeometry(
                QRect(index % columns * across, index // columns * down, across - _GAP, down - _GAP)
            )

    def _hover(self, source: Pane, x: int, y: int) -> None:
        self._hovered = source, x, y
        for pane in self._linked:
            pane.highlight_at(x, y)
            if x < 0:
                pane.light_up(self._selection(pane))
        layer = source.layer_at(x)
        label = layer.scene.label_at(x, y) if layer else 0
        self.region_told.emit(layer.describe(label) if isinstance(layer, RegionLayer) and label else "")

    def _tell_middle(self) -> None:
        """Without a mouse, the region in the middle of a zoomed view counts as hovered."""
        pane = self.panes[0]
        if pane.scene and not any(each.underMouse() for each in self._linked):
            middle = pane.to_picture(QRectF(pane.rect()).center())
            zoomed = self._viewport.magnification > 1 and not self._selection(pane)
            self._hover(pane, *((int(middle.x()), int(middle.y())) if zoomed else (-1, -1)))

    def _click(self, pane: Pane, x: int, y: int) -> None:
        """Tiles belong to the adaptive result, so a click on another opens none unless one is open."""
        controller, layer = self._controller, pane.layer_at(x)
        if not layer:
            return
        if controller.arrangement.page == "objects":
            if isinstance(layer, RegionLayer):
                controller.objects.select(layer.pixel_at(x, y))
        elif adapted := controller.adapted:
            height, width = layer.scene.shape
            is_adaptive = isinstance(layer, RegionLayer) and layer.found is adapted.result
            if is_adaptive or controller.arrangement.page == "tile":
                controller.inspection.open_at(x / width, y / height)

    def _take_box(self, box: Rect) -> None:
        self._controller.box.take(box)
