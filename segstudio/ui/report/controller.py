"""Making a report, and knowing whether it still describes the project."""

import math
from dataclasses import dataclass
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from segstudio.core._support.progress import Progress
from segstudio.core.imaging.working_size import WorkingSize
from segstudio.core.project import ProjectImage
from segstudio.core.report.files import write_report
from segstudio.core.report.results import Report, ReportImage, ReportTable
from segstudio.core.report.text import findings
from segstudio.core.session.reporting import ReportRequest, report_project
from segstudio.ui.state.context import Context

_CHANNEL = "report"
_MOST_PIXELS_UNASKED = 8_000_000
"""A report on so few takes seconds, so it is made as soon as it is looked for."""
_FILTERS = "Page with pictures (*.html);;Table of all scores (*.csv)"

Values = dict[str, float | None]


@dataclass(frozen=True)
class Sheet:
    """A table with its summaries, which for thousands of rows are too slow to take on the GUI thread."""

    table: ReportTable
    summaries: dict[str, dict[str, Values]]
    largest: dict[str, float]
    findings: list[str]

    @classmethod
    def of(cls, table: ReportTable) -> "Sheet":
        measures = {"Mean": table.mean, "Median": table.median}
        summaries = {name: {key: measure(key) for key in table.keys} for name, measure in measures.items()}
        largest = {
            key: max((value or 0 for row in table.rows for value in row.values(key).values()), default=0)
            for key in table.keys
        }
        return cls(table, summaries, largest, findings(table))


@dataclass(frozen=True)
class Result:
    request: ReportRequest
    report: Report
    images: dict[ReportImage, ProjectImage]
    sheets: dict[WorkingSize, Sheet]


class ReportController(QObject):
    changed = Signal()
    progressed = Signal(int, int)

    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context, self._state = context, context.state
        self._visible = False
        self._latest: Result | None = None
        self._attempted: ReportRequest | None = None
        self._unasked = False
        state = self._state
        for signal in (
            context.model.model_changed,
            state.verdicts_changed,
            state.settings_changed,
            state.images_changed,
        ):
            signal.connect(self._follow)
        context.jobs.cancelled.connect(self._after_cancelling)

    @property
    def request(self) -> ReportRequest | None:
        """What a report would be of now. None without images, or while no model is up to date."""
        state, live = self._state, self._context.model
        if live.is_stale or not state.images or (model := live.current) is None:
            return None
        observers = state.verdicts.observers - {""}
        if (only := state.settings.training.observer) is not None:
            observers &= {only}
        named = tuple(sorted(observers)) if model is live.learned else ()
        sizes = state.settings.working_sizes
        return ReportRequest(model, tuple(state.images), sizes, self._context.remembered.truth_folder, named)

    @property
    def result(self) -> Result | None:
        """The latest report, but only while it is of the current model, images and ground truths."""
        return self._latest if self._latest and self._latest.request == self.request else None

    @property
    def is_outdated(self) -> bool:
        return self._latest is not None and self.result is None

    @property
    def is_running(self) -> bool:
        return self._context.jobs.is_busy(_CHANNEL)

    def set_visible(self, visible: bool) -> None:
        """A report that nobody asked for stops when it goes out of sight."""
        self._visible = visible
        if not visible and self._unasked and self.is_running:
            self.cancel()
            self._attempted = None
        self._follow()

    def set_truth_folder(self, folder: Path | None) -> None:
        self._context.remembered.truth_folder = folder
        self._follow()

    def start(self, unasked: bool = False) -> None:
        if (request := self.request) is None:
            return

        def work(progress: Progress) -> Result:
            report, images = report_project(request, progress)
            sheets = {table.working_size: Sheet.of(table) for table in report.tables}
            return Result(request, report, images, sheets)

        self._attempted, self._unasked, self._latest = request, unasked, None
        title = "" if unasked else "Making the report"
        self._context.jobs.submit(
            _CHANNEL, work, self._take, failed=self._fail, progressed=self.progressed.emit, title=title
        )
        self.progressed.emit(0, 0)
        self.changed.emit()

    def cancel(self) -> None:
        self._context.jobs.cancel(_CHANNEL)

    def export(self) -> None:
        context = self._context
        path = context.files.save("Export the report", f"{self._state.project.path.stem} report", _FILTERS)
        if path is None:
            return
        if (result := self.result) is None:  # Work goes on behind the file dialog.
            context.warn("The project has changed, so the report was not exported: make it again.")
            return

        def write(inputs: list[Path]) -> str:
            write_report(result.report, path, inputs)
            return "the report"

        context.export(path, write)

    def _follow(self, *_: object) -> None:
        if not (self._visible or self.is_running):
            return
        request = self.request
        if self.is_running and request != self._attempted and not self._context.model.is_stale:
            self.cancel()
            self._attempted = None
            if not self._unasked:
                self._context.tell("The report was stopped, because the project changed.")
        if (
            self._visible
            and request
            and request != self._attempted
            and not self.result
            and _is_quick(request)
        ):
            self.start(unasked=True)
        self.changed.emit()

    def _take(self, result: Result) -> None:
        self._latest = result
        if not self._visible:
            self._context.tell("The report is ready (Ctrl+3).")
        self.changed.emit()

    def _fail(self, message: str) -> None:
        self._context.warn(message)
        self.changed.emit()

    def _after_cancelling(self, channel: str) -> None:
        if channel == _CHANNEL:
            self.changed.emit()


def _is_quick(request: ReportRequest) -> bool:
    pixels = sum(math.prod(image.shape) for image in request.images)
    return pixels * len(request.working_sizes) <= _MOST_PIXELS_UNASKED
