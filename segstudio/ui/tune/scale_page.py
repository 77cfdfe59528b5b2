"""The side page that Tune opens on: the k map, what counts as an object, and the target scale."""

import math

from PySide6.QtCore import QEvent, QSignalBlocker, Qt
from PySide6.QtWidgets import QDoubleSpinBox, QPushButton, QSpinBox, QToolButton, QWidget

from segstudio.core._support.words import counted, format_k
from segstudio.core.imaging.lengths import physical_length
from segstudio.core.metrics.quality import ScaleQuality
from segstudio.core.metrics.score_info import SCORE_INFO
from segstudio.ui.services.theme import colours
from segstudio.ui.services.viewing import Viewport, ViewStyle
from segstudio.ui.state.context import Context
from segstudio.ui.tune.bars import Slider
from segstudio.ui.tune.colour_bar import ColourBar
from segstudio.ui.tune.controller import TuneController
from segstudio.ui.tune.pane import Pane
from segstudio.ui.tune.scale_plot import ScalePlot
from segstudio.ui.widgets.parts import STRETCH, column, describe, follow_action, row, text, tooltip
from segstudio.ui.widgets.sentences import typeset

_STEPS = 40
"""Of the slider, to one unit of log scale."""
_SCALE_TIP = "The side, in pixels, of a square as large as the mean region that you want."
_PLOT_TIP = typeset(
    "Each dot is a candidate segmentation, placed by its scale in pixels. The suggestion has the highest Q_r "
    "in the shaded band: the highest of all would ignore the target. Click or drag to move the target."
)
_SUGGESTION_TIP = (
    "The suggestion goes by the target scale alone and ignores your verdicts, so its k may differ."
)
_Q_TIP = typeset("\n".join(f"{SCORE_INFO[key].title}: {SCORE_INFO[key].explanation}" for key in ("q0", "qr")))


class ScalePage(QWidget):
    def __init__(self, context: Context, controller: TuneController, viewport: Viewport) -> None:
        super().__init__()
        self._controller, target = controller, controller.target
        self.k_map, self.colour_bar = Pane("k map", viewport, ViewStyle(self), key=False), ColourBar()
        self.k_map.setMinimumHeight(90)
        self.slider = Slider("Target scale", f"{_SCALE_TIP} Shift+← and Shift+→ move it.")
        self.slider.setSingleStep(3)
        self.slider.valueChanged.connect(lambda value: target.set_scale(math.exp(value / _STEPS)))
        self.scale = QDoubleSpinBox(minimum=1, maximum=99_999, decimals=1, suffix=" px")
        describe(self.scale, "Target scale in pixels", _SCALE_TIP)
        self.scale.valueChanged.connect(target.set_scale)
        self.regions = QSpinBox(minimum=1, maximum=99_999_999, suffix=" regions")
        describe(self.regions, "Target number of regions", "The same target, as a number of regions.")
        self.regions.valueChanged.connect(target.set_regions)
        for box in (self.scale, self.regions):
            box.setMinimumWidth(80)
            box.setKeyboardTracking(False)
        self.box = follow_action(QPushButton("Draw a box"), context.actions["draw_box"])
        self.box.setCheckable(True)
        describe(self.box, "Draw a box", "Set the model's k by drawing a box round a typical object (X).")
        self.plot = ScalePlot()
        self.plot.setToolTip(tooltip(_PLOT_TIP))
        self.plot.scale_chosen.connect(target.set_scale)
        self._legend = text(role="muted", tip=_PLOT_TIP)
        self._legend.setTextFormat(Qt.TextFormat.RichText)
        self.adaptive, self.suggestion = text(tip=_Q_TIP), text(wrap=True, tip=f"{_SUGGESTION_TIP}\n{_Q_TIP}")
        self.suggestion.setMinimumHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.note = text(role="warning", wrap=True)
        self.jump = follow_action(QPushButton("Show"), context.actions["jump"])
        describe(self.jump, "Show the suggestion", "Show the suggested segmentation in the picture (J).")
        self._unset = text("not set: follows the result", "muted")
        self.length, self.clear = text(role="muted"), QToolButton()
        self.clear.setText("Clear")
        self.clear.setStyleSheet("padding: 0 4px")
        self.clear.setFixedHeight(self._unset.sizeHint().height())
        describe(self.clear, "Clear the target scale", "Let the target follow the adaptive result again.")
        self.clear.clicked.connect(target.clear)
        layout = column(
            *((self.k_map, 4), self.colour_bar),
            row(text("k from an object", "heading"), STRETCH, self.box, gap=4),
            row(
                text("Target scale", "heading", tip=_SCALE_TIP), self.length, STRETCH, self._unset, self.clear
            ),
            *(self.slider, row((self.scale, 2), (self.regions, 3), gap=4)),
            *((self.plot, 4), self._legend, self.adaptive, row((self.suggestion, 1), self.jump), self.note),
            gap=5,
        )
        layout.insertSpacing(3, 6)
        layout.insertSpacing(2, 6)
        self.setLayout(layout)
        self._show_legend()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self.layout():
            self._show_legend()

    def _show_legend(self) -> None:
        shades = colours()
        keys = (
            *((shades.muted, "●", "Q₀"), (shades.accent, "●", "Qᵣ")),
            *((shades.text, "○", "suggested"), (shades.text, "◆", "adaptive")),
        )
        self._legend.setText(
            " &nbsp; ".join(f"<font color={hue}>{mark}</font> {name}" for hue, mark, name in keys)
        )

    def refresh(self) -> None:
        controller, target = self._controller, self._controller.target
        heat = controller.layers.get("kmap")
        self.k_map.show_layer(heat, placeholder="Zoom in to see the k map." * controller.large.is_too_far)
        for part in (self.k_map, self.colour_bar):
            part.setVisible(controller.model is not None)
        self.colour_bar.show_range(heat.k_range if heat else None)
        self.box.setChecked(controller.box.drawing)
        self._unset.setVisible(target.chosen is None and controller.model is not None)
        self.clear.setVisible(target.chosen is not None)
        side = controller.picture.prepared.image.pixel_size if controller.picture else None
        self.length.setText(physical_length(target.scale, side) if side else "")
        self._show_target()
        scores, suggestion = controller.scores.get("adaptive"), target.suggestion
        adaptive = scores.quality if scores else None
        self.adaptive.setText(f"Adaptive: {_scores(adaptive) if adaptive else '…'}")
        self.adaptive.setVisible(controller.model is not None)
        self.plot.show_qualities(
            target.scale,
            [each.quality for each in target.candidates.candidates] if target.candidates else [],
            suggestion.candidate.quality if suggestion else None,
            adaptive,
        )
        self.suggestion.setText(self._suggestion())
        self.jump.setText("Shown" if target.is_shown else "Show")
        self.note.setText(target.problem or (suggestion.note if suggestion and target.chosen else ""))
        self.note.setVisible(bool(self.note.text()))

    def _show_target(self) -> None:
        picture, scale = self._controller.picture, self._controller.target.scale
        if picture is None:
            return
        with QSignalBlocker(self.slider), QSignalBlocker(self.scale), QSignalBlocker(self.regions):
            self.slider.setRange(
                _STEPS // 2, max(round(_STEPS * math.log(picture.pixel_count or 1) / 2), _STEPS)
            )
            self.slider.setValue(round(_STEPS * math.log(scale)))
            # Setting a box's own value again would wipe out what is being typed.
            if self.scale.value() != round(scale, 1):
                self.scale.setValue(scale)
            if self.regions.value() != (count := max(round(picture.pixel_count / scale**2), 1)):
                self.regions.setValue(count)
            if self.regions.suffix() != (suffix := " region" + "s" * (count != 1)):
                self.regions.setSuffix(suffix)

    def _suggestion(self) -> str:
        controller, target = self._controller, self._controller.target
        if target.suggestion is None:
            if controller.frames.playing:
                return "Pause to see scores and candidates."
            if target.waits:
                return "Set a target scale to try every scale on this view."
            waiting = controller.picture and not (target.problem or controller.queue.stopped)
            return "Trying every scale…" if waiting else ""
        candidate, measured = target.suggestion.candidate, controller.scores.get("target")
        if candidate.estimated and target.is_shown and measured:
            return f"Suggested, as measured:\n{_scores(measured.quality)}"
        smallest = f", smallest {candidate.min_size:,} px" if candidate.min_size else ""
        return (
            f"{'Estimated' if candidate.estimated else 'Suggested'}: k {format_k(candidate.k)}{smallest}\n"
            f"{_scores(candidate.quality)}"
        )


def _scores(quality: ScaleQuality) -> str:
    q0, qr = ("undefined" if each is None else f"{each:.2f}" for each in (quality.q0, quality.qr))
    return f"{counted(quality.n_regions, 'region')} · Q₀ {q0} · Qᵣ {qr}"
