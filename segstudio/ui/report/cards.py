"""What Report says in words: about the model, the findings, and what to do when there is no table."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFrame, QProgressBar, QPushButton, QWidget

from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.model.file import Model
from segstudio.core.report.results import ReportTable
from segstudio.core.report.text import evidence_facts
from segstudio.ui.widgets.parts import GAP, STRETCH, ElidedText, column, describe, row, text
from segstudio.ui.widgets.sentences import Sentences


class Card(QFrame):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.setObjectName("panel")
        self.heading, self.sentences = ElidedText("heading"), Sentences(name)
        self.heading.setText(name)
        layout = column(self.heading, (self.sentences, 1), gap=2)
        layout.setContentsMargins(12, GAP, GAP, 4)
        self.setLayout(layout)

    def say_in_full(self, sentences: list[str]) -> None:
        """Grow by a line for each sentence."""
        self.sentences.say(sentences)
        self.setMinimumHeight((1 + max(len(sentences), 4)) * self.fontMetrics().height() + 20)


def model_sentences(model: Model, size: WorkingSize) -> list[str]:
    """Of several working sizes only the one in view, since the card has no room for more."""
    facts = [
        f"{title}: {words}" for title, words in evidence_facts(model, size if size in model.fits else None)
    ]
    if model.is_starter:
        return ["These figures are of the starter's own photographs, not of your images.", *facts]
    return facts or ["The model file holds no held-out figures."]


def truth_caveats(model: Model, table: ReportTable) -> list[str]:
    derived = any(each.derived for each in model.provenance.evidence.values())
    taught = not model.is_starter and (derived or model.provenance.examples is not None)
    flattered = taught and "covering" in table.keys
    return ["If the model was taught from these very ground truths, these scores flatter it."] * flattered


class Invitation(QWidget):
    """In place of the table: why there is none, and a button or the progress towards one."""

    def __init__(self) -> None:
        super().__init__()
        self.heading, self.advice = text(role="heading"), text(role="muted", wrap=True)
        self.start, self.cancel = QPushButton("Make the report"), QPushButton("Cancel")
        self.start.setObjectName("primary")
        describe(self.start, "Make the report", "Ctrl+R")
        describe(self.cancel, "Cancel the report", "Esc")
        self.bar = QProgressBar(textVisible=False)
        self.bar.setAccessibleName("Progress of the report")
        for part in (self.advice, self.bar):
            part.setFixedWidth(66 * self.fontMetrics().horizontalAdvance("n"))
        for label in (self.heading, self.advice):
            label.setAlignment(Qt.AlignmentFlag.AlignCenter)
        lines = ((self.heading,), (self.advice,), (self.bar,), (self.start, self.cancel))
        self.setLayout(column(STRETCH, *(row(STRETCH, *line, STRETCH) for line in lines), STRETCH, gap=12))

    def say(self, heading: str, advice: str, can_start: bool = False, running: bool = False) -> None:
        self.heading.setText(heading)
        self.advice.setText(advice)
        self.start.setVisible(can_start)
        self.bar.setVisible(running)
        self.cancel.setVisible(running)
        self.setFocusProxy(self.start if can_start else self.heading)

    def show_progress(self, done: int, total: int) -> None:
        self.bar.setMaximum(total)
        self.bar.setValue(done)
        if total:
            self.heading.setText(f"Making the report: {done:,} of {total:,}")
