"""The strip above the workspaces: where to go, the segmenter, who is judging, and Export."""

from PySide6.QtWidgets import QLineEdit, QPushButton, QWidget

from segstudio.core.model.setups import project_segmenter
from segstudio.core.project import ProjectSettings
from segstudio.core.segmenters.base import Segmenter
from segstudio.core.segmenters.registry import SEGMENTERS
from segstudio.core.session.example_training import outcome
from segstudio.ui.state.context import Context
from segstudio.ui.widgets.parts import (
    STRETCH,
    Choice,
    describe,
    follow_action,
    row,
    text,
    tool_button,
    tooltip,
)

_WORKSPACE_TIPS = {
    "label": "Judge tiles and watch the model learn (Ctrl+1).",
    "tune": "Preview the model on a whole image (Ctrl+2).",
    "report": "Compare the model with a constant k and SLIC on all images (Ctrl+3).",
}


class HeaderBar(QWidget):
    def __init__(self, context: Context) -> None:
        super().__init__()
        self._context = context
        self.workspaces = Choice(
            "Workspace", {name: name.title() for name in _WORKSPACE_TIPS}, _WORKSPACE_TIPS
        )
        self.workspaces.setStyleSheet("QToolButton { font-weight: 600; padding: 3px 14px; }")
        summaries = {name: kind.summary for name, kind in SEGMENTERS.items()}
        usual_first = (ProjectSettings().setup.segmenter.name, "learned", *SEGMENTERS)
        self.segmenters = Choice("Segmenter", {name: name for name in usual_first}, summaries)
        self.segmenters.chosen.connect(self._switch_segmenter)
        self.observer = QLineEdit(context.state.observer, maxLength=80)
        self.observer.setFixedWidth(120)
        describe(self.observer, "Observer", "Your verdicts are stored under this name.")
        self.observer.editingFinished.connect(self._rename)
        self.export = follow_action(QPushButton("Export model…"), context.actions["export_model"])
        self.export.setObjectName("primary")
        describe(self.export, "Export model")
        layout = row(
            *(self.workspaces, STRETCH, text("Segmenter", "muted"), self.segmenters),
            *(
                text("Observer", "muted"),
                self.observer,
                tool_button(context.actions["settings"]),
                self.export,
            ),
        )
        layout.insertSpacing(4, 8)
        self.setLayout(layout)
        self._used: dict[str, Segmenter] = {}
        for signal in (
            context.state.settings_changed,
            context.session.learner.changed,
            context.model.model_changed,
            context.model.planes_changed,
        ):
            signal.connect(self._refresh)
        self._refresh()

    def _refresh(self, *_: object) -> None:
        segmenter, model = self._context.state.settings.setup.segmenter, self._context.model
        self._used[segmenter.name] = segmenter
        settings = self._context.state.settings
        learned = self.segmenters.buttons["learned"]
        learned.setVisible(segmenter.name == "learned" or bool(self._context.state.examples))
        learned.setEnabled(segmenter.name == "learned" or bool(settings.taught().setup.network))
        learned.setToolTip(
            tooltip(
                outcome(settings, with_f1=False)
                if settings.learning
                else "It is learning from your examples."
            )
        )
        self.segmenters.set_current(segmenter.name)
        ready = bool(model.exportable) or any(plane.fit for plane in model.planes.values())
        self._context.actions.allow("export_model", ready)
        self.export.setToolTip(
            tooltip("Save the model that Tune previews (Ctrl+E)." if ready else model.what_is_missing)
        )

    def _switch_segmenter(self, name: str) -> None:
        """A segmenter returns with the settings that it last had, and so with its verdicts."""
        state = self._context.state
        settings = state.settings.taught() if name == "learned" else state.settings.untaught()
        if name in ("learned", settings.setup.segmenter.name):
            state.change_settings(**dict(settings))
            return
        judged = (
            each.setup.segmenter for each in reversed(state.project.given_records) if each.setup.is_known
        )
        last = self._used.get(name) or next((each for each in judged if each.name == name), None)
        state.change_settings(**dict(settings), segmenter=last or project_segmenter(name))

    def _rename(self) -> None:
        state = self._context.state
        name = self.observer.text().strip() or state.observer
        self.observer.setText(name)
        if name != state.observer:
            state.set_observer(name)
        if self.observer.hasFocus():
            self._context.actions["back"].trigger()
