"""The live scatter, with its filters and the choice of fit."""

from collections.abc import Mapping

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QComboBox, QFrame, QLabel, QWidget

from segstudio.core.progress import Progress
from segstudio.core.verdicts import ORDERED, VerdictRecord
from segstudio.core.words import format_k
from segstudio.ui.label.controller import LabelController
from segstudio.ui.label.guide import ladder_request
from segstudio.ui.label.standing import Standing
from segstudio.ui.widgets.canvas import to_qimage
from segstudio.ui.widgets.parts import STRETCH, Choice, column, deferred, describe, row, text, tool_button
from segstudio.ui.widgets.scatter import Scatter
from segstudio.ui.widgets.verdict_marks import verdict_icon
from segstudio.ui.workspace import Context

_LINES_DUE = 60
_FIT_TIPS = {
    "ordinal": "Two parallel lines from an ordinal regression, which copes with noisy verdicts.",
    "paper": "Frosio and Ratner's two independent lines.",
}
_SCATTER_TIP = (
    "Each point is a verdict. U_w is the share of a tile's detail that its regions keep. The green line is "
    "where the model aims, the blue and orange ones bound what it takes for well segmented, and their bands "
    "show its doubt. The thin curve is this tile. Dashed lines are the other fit's."
)


class ModelPanel(QWidget):
    def __init__(self, context: Context, controller: LabelController) -> None:
        super().__init__()
        self._context, self._controller = context, controller
        state, model = context.state, context.model
        self.scatter = Scatter()
        self.scatter.point_clicked.connect(controller.open_verdict)
        self.preview = _PointPreview(context, self)
        self.scatter.point_hovered.connect(self.preview.show_verdict)
        self.fit = Choice("Fit", {"ordinal": "Ordinal", "paper": "Paper"}, _FIT_TIPS)
        self.fit.chosen.connect(lambda kind: state.change_settings(fit=kind))
        self.images = _filter("Images", "Whose points are drawn. The fit always uses every image.")
        self.images.addItems(["All images", "This image"])
        self.images.activated.connect(self._show_points)
        self.observers = _filter("Observers", "Whose verdicts are drawn and fitted.")
        self.observers.activated.connect(lambda: state.change_settings(observer=self.observers.currentData()))
        self.sizes = _filter("Working size", "Each working size has verdicts and a fit of its own.")
        self.sizes.activated.connect(self._choose_size)
        self._counts = {verdict: text(role="muted") for verdict in ORDERED}
        legend = row(gap=3)
        for verdict, count in self._counts.items():
            legend.addWidget(QLabel(pixmap=verdict_icon(verdict).pixmap(13)))
            legend.addWidget(count)
            legend.addSpacing(7)
        self.standing = Standing(context)
        key = text("What is this?", "muted", tip=_SCATTER_TIP)
        self.tools = row(self.fit, tool_button(context.actions["save_scatter"]), gap=2)
        filters = row((self.images, 1), (self.observers, 1), (self.sizes, 1), gap=4)
        self.setLayout(column(filters, (self.scatter, 1), row(legend, STRETCH, key), self.standing, gap=6))

        self._follow_soon = deferred(self, self._follow_cursor)
        controller.cursor.moved.connect(self._follow_later)
        state.current_changed.connect(self._follow_later)
        state.settings_changed.connect(self._show_filters)
        model.planes_changed.connect(self._show_plane)
        model.assessed.connect(self._show_fit)
        context.actions["save_scatter"].triggered.connect(self._save)
        self._show_plane()

    def _show_plane(self) -> None:
        self._size = self._context.state.size
        for verdict, count in self._counts.items():
            count.setText(f"{self._context.model.plane.count(verdict):,} {verdict}")
        self._show_filters()
        self._show_points()
        self._show_tile()
        self.standing.refresh()

    def _follow_later(self) -> None:
        """The tile is painted first. If new lines are on their way, the plot is drawn once, with them."""
        self._follow_soon.start(_LINES_DUE if self._context.model.is_stale else 0)

    def _follow_cursor(self) -> None:
        if self._size != self._context.state.size:
            self._show_plane()
            return
        if self.images.currentIndex():
            self._show_points()
        self._show_tile()

    def _show_tile(self) -> None:
        self._follow_soon.stop()
        if shown := self._controller.cursor.shown:
            columns, values = shown.ladder.study.columns, shown.values
            self.scatter.show_curve(
                list(zip(columns["k"], columns["uw"], strict=True)), [(values["k"], values["uw"])]
            )
        else:
            self.scatter.show_curve([])
        self._show_fit()

    def _show_points(self) -> None:
        plane, image, shown = self._context.model.plane, self._context.state.image, None
        if self.images.currentIndex() and image:
            shown = np.flatnonzero(
                [bool(each.tile and each.tile.image == image.ref) for each in plane.records]
            )
        self.scatter.show_points(plane, shown)

    def _show_fit(self) -> None:
        model, shown = self._context.model, self._controller.cursor.shown
        fit, other = model.plane.fit, model.assessment.other_fit
        other = other if fit and other and other.kind != fit.kind else None
        self.scatter.show_fit(fit, other, shown.values if shown else None)

    def _show_filters(self) -> None:
        state = self._context.state
        training = state.settings.training
        self.fit.set_current(training.fit)
        names = {*+state.verdicts.per_observer, training.observer} - {None}
        observers = {"All observers": None} | {name or "Unnamed": name for name in sorted(map(str, names))}
        _offer(self.observers, observers, training.observer)
        sizes = dict.fromkeys([*state.settings.working_sizes, *self._context.model.planes, state.size])
        _offer(self.sizes, {f"Size {size}": size for size in sizes}, state.size)
        self.sizes.setVisible(len(sizes) > 1)

    def _choose_size(self) -> None:
        if image := self._context.state.image:
            self._context.state.look_at(image.ref, self.sizes.currentData())
            self._controller.open_image(image.ref)

    def _save(self) -> None:
        context = self._context
        choice = context.files.save("Save the scatter", "scatter", "PNG picture (*.png);;SVG drawing (*.svg)")
        if choice and context.attempt(lambda: self.scatter.save(choice[0], context.state.inputs)):
            context.tell(f"Saved {choice[0]}.")


class _PointPreview(QFrame):
    """The tile that a point stands for, as it was judged."""

    def __init__(self, context: Context, parent: QWidget) -> None:
        super().__init__(parent, Qt.WindowType.ToolTip)
        self._context = context
        self.setObjectName("panel")
        self.picture, self._words = QLabel(), text()
        layout = column(self.picture, self._words, margin=6, gap=4)
        layout.setSizeConstraint(layout.SizeConstraint.SetFixedSize)
        self.setLayout(layout)

    def show_verdict(self, record: VerdictRecord | None, place: QPoint) -> None:
        state, jobs = self._context.state, self._context.jobs
        jobs.cancel("point preview")
        self.hide()
        if record is None:
            return
        name = record.tile.image.name if record.tile else "No image"
        self._words.setText(f"{name}\n{record.verdict.title()} at k {format_k(record.k)} · {record.observer}")
        request = record.tile and ladder_request(state, record.tile, record.parameters, (record.k,))
        if not request:
            self._appear(None, place)
            return
        ratio, style = self.devicePixelRatioF(), self._context.style.chosen

        def work(_: Progress) -> np.ndarray:
            scene = state.library.ladder(request).scenes[0]
            zoom = 240 * ratio / max(scene.focus[2:])
            size = round(scene.focus.width * zoom), round(scene.focus.height * zoom)
            return scene.render(size, scene.focus[:2], zoom, style)

        jobs.submit(
            "point preview",
            work,
            lambda pixels: self._appear(pixels, place),
            failed=lambda _: self._appear(None, place),
        )

    def _appear(self, pixels: np.ndarray | None, place: QPoint) -> None:
        self.picture.setVisible(pixels is not None)
        if pixels is not None:
            self.picture.setPixmap(QPixmap.fromImage(to_qimage(pixels, self.devicePixelRatioF()).copy()))
        self.adjustSize()
        self.move(place + QPoint(-self.width() - 14, 14))
        self.show()


def _filter(name: str, tip: str) -> QComboBox:
    box = QComboBox()
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    describe(box, name, tip)
    return box


def _offer(box: QComboBox, options: Mapping[str, object], current: object) -> None:
    if [box.itemText(index) for index in range(box.count())] != list(options):
        box.clear()
        for title, value in options.items():
            box.addItem(title, value)
    box.setCurrentIndex(list(options.values()).index(current))
