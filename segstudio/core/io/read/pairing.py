"""The one rule that finds an image's ground truth or mask in a folder."""

import os
from collections.abc import Iterable
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

from segstudio.core._support.errors import SegstudioError
from segstudio.core.io.read import naming
from segstudio.core.io.read.folders import is_output, looks_like_mask, walk_files
from segstudio.core.io.read.label_maps import LABEL_SUFFIXES
from segstudio.core.io.read.sources.base import reading
from segstudio.core.io.read.vectors import POLYGON_SUFFIXES, as_coco, holds_shapes, is_polygon_file

TRUTH_SUFFIXES = LABEL_SUFFIXES | set(POLYGON_SUFFIXES)


class _Claim(NamedTuple):
    """How well a file fits an image. Higher is better, and an earlier field counts first."""

    other_folders: int
    shared_folders: int
    name: int
    letter_case: bool


class _Index:
    """Paths by name and group of folders, so that a 1.png in each of many folders is no slower to pair."""

    def __init__(self) -> None:
        self._paths: dict[str, dict[str, list[Path]]] = {}

    def add(self, path: Path, names: list[str], groups: tuple[str, ...]) -> None:
        for name, group in product(names, groups or ("",)):
            self._paths.setdefault(name.casefold(), {}).setdefault(group, []).append(path)

    def get(self, names: list[str], groups: tuple[str, ...]) -> dict[Path, None]:
        """Those of the names that share a group. What is in no group may be in any."""
        named = [self._paths.get(name.casefold(), {}) for name in names]
        lists = (each.get(group, ()) for each in named for group in (("", *groups) if groups else each))
        return dict.fromkeys(chain.from_iterable(lists))


class TruthFolder:
    """The label files in and below a folder, listed once for all the `images` of a job.

    A file goes to the one image whose name and subfolders fit it best. `noun` is for messages.
    """

    def __init__(self, folder: str | Path, images: Iterable[Path] = (), noun: str = "ground truth") -> None:
        self.folder, self._noun = Path(folder), noun
        with reading(self.folder):
            if not self.folder.is_dir():
                raise SegstudioError(f"{folder} is not a folder of {noun}s.")
        self.problems: list[str] = []
        self._files, self._images = _Index(), _Index()
        self._json_files: list[Path] = []
        for file in walk_files(self.folder, self.problems):
            if file.suffix.lower() == ".json":
                self._json_files.append(file)
            if file.suffix.lower() in TRUTH_SUFFIXES:
                self._files.add(file, naming.mask_names(file), self._file_groups(file))
        self._pictures = dict.fromkeys(images)
        for image in self._pictures:
            self._images.add(image, naming.image_names(image), self._image_groups(image))

    def find(self, image: Path) -> Path | None:
        """The image's own file. Where names leave that open, it is refused."""
        merits, rivals = {}, {}
        files = self._files.get(naming.image_names(image), self._image_groups(image))
        claims = {file: claim for file in files if (claim := self._claim(image, file))}
        for file, claim in claims.items():
            # Among pictures, a namesake may well be another picture.
            in_doubt = len(claims) > 1 or file in self._pictures or _is_same(file.parent, image.parent)
            if not _is_usable(file, image, in_doubt):
                continue
            others = self._other_claims(image, file)
            # A namesake further up has its say, even where it is not part of the job.
            above = (folder / image.name for folder in _whole(image).parents[1:3])
            claims_above = filter(None, (self._claim(path, file) for path in above if path.is_file()))
            if all(other <= claim for other in (*others.values(), *claims_above)):
                merits[file] = (*claim[:2], naming.trust(file.relative_to(self.folder)), *claim[2:])
                rivals[file] = [path for path, other in others.items() if other == claim]
        if not merits:
            return self._listing(image)
        best, *equals = (file for file, merit in merits.items() if merit == max(merits.values()))
        if equals:
            raise SegstudioError(
                f"Both {best} and {equals[0]} could be the {self._noun} of {image}: remove one."
            )
        if rivals[best]:
            raise SegstudioError(
                f"{best} could be the {self._noun} of {image} or of {rivals[best][0]}: "
                "give it the subfolder or the whole file name of its image."
            )
        return best

    def _listing(self, image: Path) -> Path | None:
        """The COCO file that lists the image; of several, the one that lies with it."""
        files = self._coco_files.get(image.stem.casefold(), [])
        ours = set(naming.groups(_whole(image).parent.parts))
        merits = {
            file: len(ours & set(naming.groups(file.relative_to(self.folder).parts[:-1])))
            for file in files
            if (coco := as_coco(file)) and coco.entry_of(image)
        }
        best = [file for file, merit in merits.items() if merit == max(merits.values())]
        if len(best) > 1:
            raise SegstudioError(f"Both {best[0]} and {best[1]} list {image}: name one as the {self._noun}.")
        return best[0] if best else None

    @cached_property
    def _coco_files(self) -> dict[str, list[Path]]:
        """By the stems of the images that they list."""
        found: dict[str, list[Path]] = {}
        for file in self._json_files:
            try:
                for stem in coco.stems if (coco := as_coco(file)) else ():
                    found.setdefault(stem, []).append(file)
            except SegstudioError as error:
                self.problems.append(str(error))
        return found

    def _other_claims(self, image: Path, file: Path) -> dict[Path, _Claim]:
        others = self._images.get(naming.mask_names(file), self._file_groups(file))
        return {
            path: claim for path in others if (claim := self._claim(path, file)) and not _is_same(path, image)
        }

    def _file_groups(self, file: Path) -> tuple[str, ...]:
        return naming.groups(file.relative_to(self.folder).parts[:-1])[:1]

    def _image_groups(self, image: Path) -> tuple[str, ...]:
        ours = _whole(image).parent.parts
        return naming.groups(ours[_fork(ours, _whole(self.folder).parts) :]) and naming.groups(ours)

    def _claim(self, image: Path, file: Path) -> _Claim | None:
        """For a file that is named like the image. None if it lies with the files of other images."""
        ours, theirs = _whole(image).parent.parts, _whole(file).parent.parts
        fork = _fork(ours, theirs)
        own, other = naming.groups(ours[fork:]), naming.groups(theirs[fork:])
        # The user vouches for the folder that was named, but not for those inside it.
        inside = theirs[max(fork, len(_whole(self.folder).parts)) :]
        if _whole(image) == _whole(file) or not _may_serve(file, inside, image, own):
            return None
        name, letter_case = max(
            (-2 * rank - has_word, given == wanted)
            for has_word, given in enumerate(naming.mask_names(file))
            for rank, wanted in enumerate(naming.image_names(image))
            if given.casefold() == wanted.casefold()
        )
        return _Claim(-len(set(own) ^ set(other)), len(set(own) & set(other)), name, letter_case)


def _may_serve(file: Path, inside: tuple[str, ...], image: Path, own: tuple[str, ...]) -> bool:
    """Whether a file in the subfolders `inside` may be that of an image in the groups `own`."""
    groups, remaining = naming.groups(inside), iter(own)
    if all(group in remaining for group in groups):
        return True
    # Further subfolders, such as one for each annotator, are fine unless the images have them too.
    matched = next((n for n in range(len(groups), 0, -1) if own[-n:] == groups[:n]), 0)
    if (own and not matched) or set(groups[matched:]) & set(own):
        return False
    further = _whole(image).parent / next(
        name for name in inside if naming.groups((name,)) == groups[matched:][:1]
    )
    if _whole(file).is_relative_to(further):
        return file.name == image.name or not file.with_name(image.name).exists()
    return not further.is_dir()


def _is_usable(file: Path, image: Path, in_doubt: bool) -> bool:
    if is_polygon_file(file):
        return holds_shapes(file)
    if file.suffix.lower() == ".npy":
        with reading(file), file.open("rb") as content:
            return b"'|O'" not in content.read(128)  # Cellpose pickles its _seg.npy.
    if file.suffix.lower() == ".mat":
        return True
    if is_output(file) or _is_same(file, image):
        return False
    return not in_doubt or bool(naming.masked_name(file)) or looks_like_mask(file)


def _whole(path: Path) -> Path:
    """Without "..", but with its links, whose names are the ones that the user chose."""
    return Path(os.path.normpath(path.absolute()))


def _fork(first: tuple[str, ...], second: tuple[str, ...]) -> int:
    """How many folders two paths share from the top."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((depth for depth, (a, b) in pairs if a != b), min(len(first), len(second)))


def _is_same(first: Path, second: Path) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)
