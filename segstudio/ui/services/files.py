"""Asking for files and folders."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QToolButton, QWidget

from segstudio.ui.services.theme import icon

MODEL_FILTER = "Model (*.json)"
_BUTTON_ICONS = {
    "backButton": "arrow-left",
    "forwardButton": "arrow-right",
    "toParentButton": "arrow-up",
    "newFolderButton": "folder-plus-outline",
    "listModeButton": "view-grid-outline",
    "detailModeButton": "format-list-bulleted",
}
"""In place of Qt's, which are black in either theme."""


def image_filter(title: str = "Images and videos", *others: str) -> str:
    from segstudio.core.io.read.folders import IMAGE_SUFFIXES  # Not needed until a dialog opens.

    return (
        f"{title} ({' '.join(f'*{suffix}' for suffix in (*others, *sorted(IMAGE_SUFFIXES)))});;All files (*)"
    )


class FileChooser:
    """File dialogs that start where the last one ended. A filter reads like "Model (*.json)"."""

    def __init__(self, parent: QWidget, folder: Path) -> None:
        self.parent = parent
        self._folder = folder

    def open_many(self, title: str, filters: str) -> list[Path]:
        dialog = self._dialog(title, filters, QFileDialog.FileMode.ExistingFiles)
        dialog.setOption(QFileDialog.Option.HideNameFilterDetails)
        return self._ask(dialog)

    def open_one(self, title: str, filters: str) -> Path | None:
        return next(iter(self._ask(self._dialog(title, filters, QFileDialog.FileMode.ExistingFile))), None)

    def folder(self, title: str) -> Path | None:
        dialog = self._dialog(title, "", QFileDialog.FileMode.Directory)
        dialog.setOption(QFileDialog.Option.ShowDirsOnly)
        return next(iter(self._ask(dialog)), None)

    def save(self, title: str, name: str, filters: str) -> Path | None:
        """A name typed without a suffix gets the chosen filter's."""
        dialog = self._dialog(title, filters, QFileDialog.FileMode.AnyFile)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(name)
        dialog.setDefaultSuffix(_suffix_of(filters))
        dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(_suffix_of(chosen)))
        return next(iter(self._ask(dialog)), None)

    def _dialog(self, title: str, filters: str, mode: QFileDialog.FileMode) -> QFileDialog:
        dialog = QFileDialog(self.parent, title, str(self._folder), filters)
        dialog.setFileMode(mode)
        dialog.setViewMode(QFileDialog.ViewMode.List)
        for button in dialog.findChildren(QToolButton):  # Only Qt's own dialog has any.
            if name := _BUTTON_ICONS.get(button.objectName()):
                button.setIcon(icon(name))
        return dialog

    def _ask(self, dialog: QFileDialog) -> list[Path]:
        paths = list(map(Path, dialog.selectedFiles())) if dialog.exec() else []
        dialog.deleteLater()
        self._folder = paths[0].parent if paths else self._folder
        return paths


def _suffix_of(filters: str) -> str:
    return filters.partition("*.")[2].replace(")", " ").split()[0]
