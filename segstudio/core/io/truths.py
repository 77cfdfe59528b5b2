"""Finding the ground truth, or the mask, that belongs to an image."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from segstudio.core.errors import SegstudioError
from segstudio.core.io.folders import is_output, masked_stem, plain_stem, walk_files
from segstudio.core.io.label_maps import LABEL_SUFFIXES, read_regions


class TruthFolder:
    """The label files in and below a folder, listed once for all the images of a job."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        if not self.folder.is_dir():
            raise SegstudioError(f"{folder} is not a folder of ground truths.")
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for file in walk_files(self.folder):
            if file.suffix.lower() in LABEL_SUFFIXES:
                for stem in filter(None, (plain_stem(file), masked_stem(file))):
                    self._by_stem[stem].append(file)

    def find(self, image: Path) -> Path | None:
        """The file that has the image's stem, perhaps with a word such as _mask."""
        found = self._by_stem.get(plain_stem(image), []) + self._by_stem.get(image.name.casefold(), [])
        found = [file for file in found if file.resolve() != image.resolve() and not is_output(file)]
        if not found:
            return None

        def closeness(file: Path) -> tuple[int, bool]:
            # Beside the image, a file of the same stem is more likely another copy of the picture.
            beside = file.parent.resolve() == image.parent.resolve()
            shared = set(file.relative_to(self.folder).parts[:-1]) & set(image.absolute().parts[:-1])
            return len(shared), beside != (plain_stem(file) == plain_stem(image))

        best, *others = sorted(found, key=closeness, reverse=True)
        if others and closeness(others[0]) == closeness(best):
            raise SegstudioError(
                f"Both {best} and {others[0]} could be the ground truth of {image}: remove one."
            )
        return best


def truth_source(path: Path, image_count: int = 1) -> Path | TruthFolder:
    """What a user names as the truth: a folder or, for a single image, a label file."""
    return path if image_count == 1 and not path.is_dir() else TruthFolder(path)


def read_truths(
    source: Path | TruthFolder, image: Path, shape: tuple[int, int], frame: int | None
) -> list[np.ndarray]:
    """An image's ground truths, from their file or from the folder that holds it."""
    if isinstance(source, Path):
        return list(read_regions(source, shape, frame).values())
    if found := source.find(image):
        return read_truths(found, image, shape, frame)
    raise SegstudioError(f"{image} has no ground truth in {source.folder}.")
