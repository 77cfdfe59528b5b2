"""The commands that take files into an open project, or out of it."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject

from segstudio.core._support.progress import Progress
from segstudio.core._support.words import counted
from segstudio.core.imaging.working_size import NATIVE
from segstudio.core.io.write.atomic import atomic_path
from segstudio.core.model.file import Model, load_model, save_model
from segstudio.core.model.verdicts import VerdictRecord
from segstudio.core.project import ProjectImage
from segstudio.core.project.adding import PHOTO_SIZE, Addition, add_images, usual_size
from segstudio.core.project.exchange import Import, import_verdicts
from segstudio.core.project.locating import locate_images
from segstudio.core.project.opening import is_project
from segstudio.core.project.verdict_csv import write_verdicts
from segstudio.core.session.history import VerdictEdit
from segstudio.ui.dialogs.batch import BatchDialog
from segstudio.ui.dialogs.settings import SettingsDialog
from segstudio.ui.dialogs.teach import TeachDialog
from segstudio.ui.services.files import MODEL_FILTER, image_filter
from segstudio.ui.state.context import ADDING, Context

_BEHIND = "The exported model is the one that you saw, from before training on your examples had finished."


class ProjectCommands(QObject):
    def __init__(self, context: Context, parent: QObject) -> None:
        super().__init__(parent)
        self._context, self._state, self._files = context, context.state, context.files
        self._to_add: list[Path] = []
        context.jobs.cancelled.connect(self._after_cancelling)
        context.actions.bind(
            self,
            add_images=lambda: self.add(self._files.open_many("Add images", image_filter())),
            add_folder=lambda: self.add([path] if (path := self._files.folder("Add a folder")) else []),
            remove_image=lambda: self._remove(whole_folder=False),
            remove_folder=lambda: self._remove(whole_folder=True),
            find_images=self._find_images,
            merge_verdicts=self._choose_verdicts,
            export_verdicts=self._export_verdicts,
            export_model=self._export_model,
            load_model=self._choose_model,
            apply_model=lambda: BatchDialog(context).open(),
            teach=lambda: TeachDialog(context).open(),
            settings=lambda: SettingsDialog(context, self._files.parent).open(),
        )

    def check_then_add(self, paths: list[Path], folders: tuple[Path, ...] = (), restore: bool = True) -> None:
        """Find lost images first, so that one that has moved is not also reported as missing."""
        self._to_add += paths
        project, paths = self._state.project, list(self._to_add)

        def work(progress: Progress) -> tuple[Addition, list[ProjectImage]]:
            lost = locate_images(project, [*folders, *filter(Path.is_dir, paths)], progress)
            return add_images(project, paths, progress, restore) if paths else Addition(), lost

        def advance(done: int, total: int) -> None:
            if len(project.images) != len(self._state.images):
                self._context.jobs.give_way()
            self._state.catch_up()

        def fail(message: str) -> None:
            self._stop_adding()
            self._context.warn(message)

        self._context.jobs.submit(
            ADDING,
            work,
            lambda result: self._report_images(*result),
            failed=fail,
            progressed=advance,
            title="Reading images",
            background=True,
        )

    def add(self, paths: list[Path]) -> None:
        if paths:
            self.check_then_add(paths)

    def take_dropped(self, paths: list[Path]) -> bool:
        """Merge tables, load a model and add the rest. False for a project, which is the window's to open."""
        if any(map(is_project, paths)):
            return False
        handlers = {".csv": self.merge, ".tsv": self.merge, ".json": self.load}
        for path in paths:
            if handler := handlers.get(path.suffix.lower()):
                handler(path)
        self.add([path for path in paths if path.suffix.lower() not in handlers])
        return True

    def merge(self, path: Path) -> None:
        def done(result: Import) -> None:
            if result.change:
                self._state.note_undoable(VerdictEdit("merge", result.change))
            doubtful = result.outdated or result.disputed or result.other_settings or result.on_removed_images
            (self._context.warn if doubtful else self._context.tell)(str(result))

        project = self._state.project
        self._state.writer.write(lambda: import_verdicts(project, path), done, slow=True)

    def load(self, path: Path) -> None:
        with self._context.jobs.attempt():
            self._context.model.load(load_model(path), path.name)
            self._context.actions["show_tune"].trigger()

    def _after_cancelling(self, channel: str) -> None:
        if channel == ADDING:
            self._stop_adding()

    def _stop_adding(self) -> None:
        self._to_add = []
        self._state.catch_up()
        if not self._state.images:  # The views stop saying that images are being read.
            self._state.images_changed.emit()

    def _report_images(self, addition: Addition, lost: list[ProjectImage]) -> None:
        asked = self._to_add
        self._stop_adding()
        problems = addition.problems[:1]
        if len(addition.problems) > 1:
            problems.append(f"{counted(len(addition.problems) - 1, 'more file')} could not be read.")
        problems += addition.notes[:2]
        if lost:
            others = f" and {len(lost) - 1:,} more are" if len(lost) > 1 else " is"
            problems.append(
                f"{lost[0].ref.name}{others} missing or changed. The verdicts are kept; "
                "Project › Find missing images looks in another folder."
            )
        if usual_size(addition.images) == PHOTO_SIZE and self._state.settings.working_sizes == (NATIVE,):
            problems.append(
                f"Tiles of these large photographs show little: try working size {PHOTO_SIZE} in Settings."
            )
        if problems:
            self._context.warn(" ".join(problems))
        if asked:
            added = f"Added {counted(len(addition.images), 'image')}. " if addition.images else ""
            self._context.tell(f"{added}Verdicts are saved as you go, in {self._state.project.path}.")

    def _remove(self, whole_folder: bool) -> None:
        if image := self._state.image:
            images, what = [image], image.ref.name
            if whole_folder:
                folder = image.path.parts[:-1]  # Comparing `parent`s takes several times as long.
                images = [each for each in self._state.images if each.path.parts[:-1] == folder]
                what = counted(len(images), "image")
            news = f"Removed {what} from the project. No file or verdict was deleted."
            self._state.remove_images(images, lambda: self._context.tell(news))

    def _find_images(self) -> None:
        if folder := self._files.folder("Look for missing images in"):
            self.check_then_add([], (folder,))

    def _choose_verdicts(self) -> None:
        if path := self._files.open_one(
            "Merge verdicts", "Projects and tables (*.segstudio *.csv *.tsv *.txt)"
        ):
            self.merge(path)

    def _choose_model(self) -> None:
        if path := self._files.open_one("Load a model", MODEL_FILTER):
            self.load(path)

    def _export_verdicts(self) -> None:
        project = self._state.project
        if path := self._files.save("Export verdicts", f"{project.path.stem} verdicts", "CSV (*.csv)"):
            self._context.export(path, partial(_write_verdicts, project.given_records, path))

    def _export_model(self) -> None:
        context, learner = self._context, self._context.session.learner

        def save(path: Path) -> None:
            if model := context.model.exportable:
                context.export(path, partial(_write_model, model, path))
                if learner.is_behind and not context.model.loaded:
                    context.warn(_BEHIND)
            else:
                context.warn(context.model.what_is_missing)
            learner.hold("export", False)

        learner.hold("export", True)  # What is written is what was on the screen.
        if path := self._files.save("Export model", "model.json", MODEL_FILTER):
            context.model.when_fresh(partial(save, path))
        else:
            learner.hold("export", False)


def _write_verdicts(records: Sequence[VerdictRecord], path: Path, inputs: list[Path]) -> str:
    with (
        atomic_path(path, inputs) as temporary,
        temporary.open("w", encoding="utf-8-sig", newline="") as file,
    ):
        write_verdicts(records, file)
    return counted(len(records), "verdict")


def _write_model(model: Model, path: Path, inputs: list[Path]) -> str:
    save_model(model, path, tuple(inputs))
    if model.provenance.examples:
        return f"the model learned from {counted(model.provenance.examples.examples, 'example')}"
    return "the starter model, as you adjusted it" if model.is_starter else "the model"
