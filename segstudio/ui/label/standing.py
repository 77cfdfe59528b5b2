"""Whether to go on: held-out agreement beside its baseline, the learning curve, and a plain word."""

import pyqtgraph as pg
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton, QWidget

from segstudio.core._support.words import counted
from segstudio.core.model.fits import HeldOut
from segstudio.core.session.example_training import outcome
from segstudio.core.session.lessons import no_k_suits
from segstudio.ui.services.theme import colours
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import column, describe, follow_action, holder, row, text, tooltip
from segstudio.ui.widgets.plot import Plot

_SLOW_TO_TEST = 50
_FEWEST_SHARED = 5
_ALPHA_TIP = (
    "Krippendorff's ordinal alpha: 1 is full agreement, 0 is chance, and 0.8 is usually called reliable."
)


class Standing(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._state, self._model = context.state, context.model
        self.headline = text(role="heading", wrap=True)
        self.agreement = text(wrap=True)
        self.observers = text(role="muted", wrap=True, tip=_ALPHA_TIP)
        self.doubts = text(role="warning", wrap=True)
        self.fix = follow_action(QPushButton("Fix this tile"), context.actions["fix"])
        describe(self.fix, "Fix this tile", "Put its regions right, and the model learns from that (E).")
        words = text("No k seems to suit these tiles. Show it what an object is.", "warning", wrap=True)
        self.offer = holder(row((words, 1), self.fix))
        self._curve_row = row()
        self._curve_place = holder(self._curve_row)
        self._curve_place.setFixedHeight(96)
        self._curve: _LearningCurve | None = None
        # Room is kept for the usual lines, so that the scatter does not jump as they come and go.
        self.agreement.setMinimumHeight(3 * self.fontMetrics().lineSpacing() + 2)
        self.agreement.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setLayout(
            column(
                self.headline,
                self.agreement,
                self.observers,
                self.doubts,
                self.offer,
                self._curve_place,
                gap=3,
            )
        )
        self._model.assessed.connect(self.refresh)
        self._state.examples_changed.connect(self.refresh)

    def refresh(self) -> None:
        plane, assessment = self._model.plane, self._model.assessment
        curve = assessment.curve if plane.fit else ()
        is_untested = self._state.size not in self._model.assessments
        if plane.fit is None and self._state.settings.setup.network:
            self.headline.setText("The model has learned from your examples")
            self.agreement.setText(
                f"{outcome(self._state.settings, with_f1=False)} It needs no verdicts, but they tune its k."
            )
        elif plane.fit is None:
            several = len({self._state.size, *self._model.planes}) > 1
            where = f" at size {self._state.size}" if several else ""
            self.headline.setText(f"No {'model' if plane.records else 'verdicts'}{where} yet")
            self.agreement.setText(self._model.what_is_missing)
        elif self._model.is_testing and (is_untested or (not curve and len(plane.records) >= _SLOW_TO_TEST)):
            self.headline.setText("Testing the model…")
            self.agreement.setText("It is being tried on verdicts that it was not fitted on.")
        else:
            self.headline.setText(
                "The model has settled" if assessment.settled else "Still learning: keep going"
            )
            self.agreement.setText(
                _agreement(curve[-1][1]) if curve else "A few more verdicts are needed to test it."
            )
        self.agreement.setToolTip(_agreement_tip(curve[-1][1]) if curve else "")
        self._show_curve(list(curve))
        offers = not self._state.examples and no_k_suits(plane, assessment)
        self.offer.setVisible(offers)
        self._curve_place.setVisible(bool(curve) or not (offers or self._state.examples))
        shared = assessment.observers
        self.observers.setText(
            f"Observers agree at α = {shared.alpha:.2f} on {counted(shared.steps, 'shared step')}."
            if shared and shared.steps >= _FEWEST_SHARED
            else ""
        )
        self.doubts.setText(" ".join(self._doubts()))
        for label in (self.observers, self.doubts):
            label.setVisible(bool(label.text()))

    def _show_curve(self, curve: list[tuple[int, HeldOut]]) -> None:
        if curve and self._curve is None:
            self._curve = _LearningCurve()
            self._curve_row.addWidget(self._curve)
        if self._curve:
            self._curve.setVisible(bool(curve))
            self._curve.show_curve(curve)

    def _doubts(self) -> list[str]:
        plane, state = self._model.plane, self._state
        doubts = (
            [f"{plane.fit.note[0].upper()}{plane.fit.note[1:].rstrip('.')}."]
            if plane.fit and plane.fit.note
            else []
        )
        if aside := len(state.project.records) - len(state.verdicts.records):
            doubts.append(f"Kept aside: {counted(aside, 'verdict')} given under other settings.")
        if not plane.records and (others := [str(size) for size in self._model.planes]):
            doubts.append(f"The verdicts so far are at another working size: {', '.join(others)}.")
        return doubts


class _LearningCurve(Plot):
    def __init__(self) -> None:
        super().__init__("Learning curve")
        self.setToolTip(tooltip("Held-out agreement as the verdicts came in. The dashed line uses k alone."))
        self._shown: list[tuple[int, HeldOut]] = []
        self._baseline, self._agreement = (self.plot(antialias=True) for _ in range(2))
        self.getAxis("left").setTicks([[(0, "0"), (0.5, "50 %"), (1, "100 %")]])
        self._key = pg.TextItem("— model    - - k alone", anchor=(0, 1))
        self.addItem(self._key, ignoreBounds=True)
        self.setYRange(-0.08, 1.15, padding=0)
        self.restyle()

    def show_curve(self, curve: list[tuple[int, HeldOut]]) -> None:
        if curve == self._shown:
            return
        self._shown, counts = curve, [count for count, _ in curve]
        self._agreement.setData(counts, [figures.agreement for _, figures in curve])
        self._baseline.setData(counts, [figures.baseline for _, figures in curve])
        last = max([*counts, 50])
        self.setXRange(0, last * 1.22, padding=0)
        self.getAxis("bottom").setTicks([[(last // 2, f"{last // 2:,}"), (last, counted(last, "verdict"))]])

    def restyle(self) -> None:
        super().restyle()
        self._agreement.setPen(self.pen(colours().accent, width=2))
        self._key.setColor(colours().muted)
        self._key.setPos(0, -0.12)
        self._baseline.setPen(self.pen(colours().muted, style=Qt.PenStyle.DashLine))


def _percent(share: float) -> str:
    return f"{100 * share:.0f}\N{NO-BREAK SPACE}%"


def _agreement(figures: HeldOut) -> str:
    low, high = figures.interval
    kind = "unguided verdict" if figures.counted == "unguided" else "verdict"
    return (
        f"It agrees with {_percent(figures.agreement)} of {counted(figures.count, kind)} on unseen "
        f"{figures.split} ({100 * low:.0f}–{_percent(high)}). With k alone: {_percent(figures.baseline)}."
    )


def _agreement_tip(figures: HeldOut) -> str:
    counted_on = (
        "Guided questions are the hardest ones, so only the unguided count: those that Guided draws at "
        "random now and then, and tiles that you chose."
        if figures.counted == "unguided"
        else "All verdicts count so far; guided ones, being the hardest, pull it down."
    )
    return tooltip(
        f"Some {figures.split} are held out, the model is fitted on the rest, and its verdicts on them are "
        f"compared with the real ones. The brackets hold the 95 % interval. {counted_on}"
    )
