"""Asking for files and folders."""

from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QWidget

MODEL_FILTER = "Model (*.json)"


def image_filter(title: str = "Images and videos", *others: str) -> str:
    from segstudio.core.io.folders import IMAGE_SUFFIXES  # Not needed until a dialog opens.

    return (
        f"{title} ({' '.join(f'*{suffix}' for suffix in (*others, *sorted(IMAGE_SUFFIXES)))});;All files (*)"
    )


class FileChooser:
    """File dialogs that start where the last one ended. A filter reads like "Model (*.json)"."""

    def __init__(self, parent: QWidget, folder: Path) -> None:
        self.parent = parent
        self._folder = folder

    def open_many(self, title: str, filters: str) -> list[Path]:
        brief = QFileDialog.Option.HideNameFilterDetails
        names, _ = QFileDialog.getOpenFileNames(self.parent, title, str(self._folder), filters, options=brief)
        return [self._visit(name) for name in names]

    def open_one(self, title: str, filters: str) -> Path | None:
        name, _ = QFileDialog.getOpenFileName(self.parent, title, str(self._folder), filters)
        return self._visit(name) if name else None

    def folder(self, title: str) -> Path | None:
        name = QFileDialog.getExistingDirectory(self.parent, title, str(self._folder))
        return self._visit(name) if name else None

    def save(self, title: str, name: str, filters: str) -> tuple[Path, str] | None:
        """The path and the filter chosen. A name typed without a suffix gets that filter's."""
        dialog = QFileDialog(self.parent, title, str(self._folder), filters)
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(name)
        dialog.setDefaultSuffix(_suffix_of(filters))
        dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(_suffix_of(chosen)))
        answer = (
            (self._visit(dialog.selectedFiles()[0]), dialog.selectedNameFilter()) if dialog.exec() else None
        )
        dialog.deleteLater()
        return answer

    def _visit(self, name: str) -> Path:
        self._folder = Path(name).parent
        return Path(name)


def _suffix_of(filters: str) -> str:
    return filters.partition("*.")[2].replace(")", " ").split()[0]
