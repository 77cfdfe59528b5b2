"""The live scatter, with its filters and the choice of fit."""

from functools import partial

import numpy as np
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QPixmap
from PySide6.QtWidgets import QFrame, QLabel, QWidget

from segstudio.core._support.progress import Progress
from segstudio.core._support.words import format_k
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.verdicts import ORDERED, VerdictRecord
from segstudio.core.session.judging import Judging
from segstudio.ui.label.standing import Standing
from segstudio.ui.services.screen_pictures import write_drawing
from segstudio.ui.state.context import Context
from segstudio.ui.state.example_panel import ExamplePanel
from segstudio.ui.widgets.drawn_view import to_qimage
from segstudio.ui.widgets.menu import Menu
from segstudio.ui.widgets.parts import STRETCH, Choice, column, deferred, holder, row, text, tool_button
from segstudio.ui.widgets.scatter import Scatter
from segstudio.ui.widgets.sentences import typeset
from segstudio.ui.widgets.verdict_marks import verdict_icon

_LINES_DUE = 60
_FIT_TIPS = {
    "ordinal": "Two parallel lines from an ordinal regression, which copes with noisy verdicts.",
    "paper": "Frosio and Ratner's two independent lines.",
}
_SCATTER_TIP = (
    "Each point is a verdict. U_w is the share of a tile's detail that its regions keep. The green line is "
    "where the model aims, the blue and orange ones bound what it takes for well segmented, and their bands "
    "show its doubt. The thin curve is this tile, and the lines are drawn as they run for it. "
    "Dashed lines are the other fit's."
)


class PointPreview(QFrame):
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
        request = record.tile and state.ladder_request(record.tile, record.parameters, (record.k,))
        if not request:
            self._appear(None, place)
            return
        cache, ratio, style = state.cache, self.devicePixelRatioF(), self._context.style.chosen

        def work(_: Progress) -> np.ndarray:
            scene = cache.ladder(request).scenes[0]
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


class ModelPanel(QWidget):
    def __init__(self, context: Context, controller: Judging) -> None:
        super().__init__()
        self._context, self._controller = context, controller
        state, model = context.state, context.model
        self.scatter = Scatter()
        self.scatter.point_clicked.connect(controller.open_verdict)
        self.preview = PointPreview(context, self)
        self.scatter.point_hovered.connect(self.preview.show_verdict)
        self.fit = Choice("Fit", {"ordinal": "Ordinal", "paper": "Paper"}, _FIT_TIPS)
        self.fit.chosen.connect(lambda kind: state.change_settings(fit=kind))
        self.images = Menu("Images", "Whose points are drawn. The fit always uses every image.", letters=4)
        self.images.offer({False: "All images", True: "This image"}, False)
        self.images.chosen.connect(self._show_points)
        self.observers = Menu("Observers", "Whose verdicts are drawn and fitted.", letters=4)
        self.observers.chosen.connect(lambda name: state.change_settings(observer=name))
        self.sizes = Menu("Working size", "Each working size has verdicts and a fit of its own.", letters=4)
        self.sizes.chosen.connect(self._choose_size)
        self._counts = {verdict: text(role="muted") for verdict in ORDERED}
        legend = row(gap=3)
        for verdict, count in self._counts.items():
            legend.addWidget(QLabel(pixmap=verdict_icon(verdict).pixmap(13)))
            legend.addWidget(count)
            legend.addSpacing(7)
        self.standing = Standing(context)
        key = text("What is this?", "muted", tip=typeset(_SCATTER_TIP))
        self._plot_tools = holder(row(self.fit, tool_button(context.actions["save_scatter"]), gap=2))
        self.tools = row(self._plot_tools)
        filters = row((self.images, 1), (self.observers, 1), (self.sizes, 1), gap=4)
        self._plot = holder(column(filters, (self.scatter, 1), row(legend, STRETCH, key), gap=6))
        self.examples, self._fixing = ExamplePanel(context, self), context.session.fixing
        self.setLayout(column((self._plot, 1), self.standing, self.examples, gap=6))
        self._fixing.moved.connect(self._follow_fixing)

        self._follow_soon = deferred(self, self._follow_cursor)
        controller.cursor.moved.connect(self._follow_later)
        state.current_changed.connect(self._follow_later)
        state.settings_changed.connect(self._show_filters)
        model.planes_changed.connect(self._show_plane)
        model.assessed.connect(self._show_fit)
        context.actions.bind(self, save_scatter=self._save)
        self._show_plane()

    def _follow_fixing(self) -> None:
        """While fixing, the examples take the place of the verdicts' figures, and of an empty scatter."""
        is_fixing = self._fixing.active
        if is_fixing != self.standing.isHidden():
            self.standing.setVisible(not is_fixing)
            for part in self._plot, self._plot_tools:
                part.setVisible(not is_fixing or bool(self._context.state.verdicts.records))
            self.examples.refresh()
            self._show_tile()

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
        if self.images.current:
            self._show_points()
        self._show_tile()

    def _show_tile(self) -> None:
        self._follow_soon.stop()
        if (shown := self._controller.cursor.shown) and not self._fixing.active:
            columns, values = shown.ladder.study.columns, shown.values
            self.scatter.show_curve(
                list(zip(columns["k"], columns["uw"], strict=True)), [(values["k"], values["uw"])]
            )
        else:
            self.scatter.show_curve([])
        self._show_fit()

    def _show_points(self) -> None:
        plane, image, shown = self._context.model.plane, self._context.state.image, None
        if self.images.current and image:
            own = set(map(id, self._context.state.verdicts.of_image(image.ref)))
            shown = np.flatnonzero([id(record) in own for record in plane.records])
        self.scatter.show_points(plane, shown)

    def _show_fit(self) -> None:
        model, shown = self._context.model, self._controller.cursor.shown
        fit, other = model.plane.fit, model.assessment.other_fit
        other = other if fit and other and other.kind != fit.kind else None
        self.scatter.show_fit(fit, other, shown.ladder.study if shown else None)

    def _show_filters(self, *_: object) -> None:
        state = self._context.state
        training = state.settings.training
        self.fit.set_current(training.fit)
        names = sorted(name for name in {*state.verdicts.observers, training.observer} if name is not None)
        self.observers.offer(
            {None: "All observers", **{name: name or "Unnamed" for name in names}}, training.observer
        )
        sizes = dict.fromkeys([*state.settings.working_sizes, *self._context.model.planes, state.size])
        self.sizes.offer({size: f"Size {size}" for size in sizes}, state.size)
        self.sizes.setVisible(len(sizes) > 1)

    def _choose_size(self, size: WorkingSize) -> None:
        if image := self._context.state.image:
            self._context.state.look_at(image.ref, size)
            self._controller.open_image(image.ref)

    def _save(self) -> None:
        context = self._context
        path = context.files.save("Save the scatter", "scatter", "PNG picture (*.png);;SVG drawing (*.svg)")
        if path is None:
            return
        if (suffix := path.suffix.lower()) in (".png", ".svg"):
            drawing = self.scatter.as_pixels() if suffix == ".png" else self.scatter.as_svg()
            context.export(path, partial(write_drawing, drawing, path))
        else:
            context.warn(f"{path} cannot be written: its name must end in .png or .svg.")
