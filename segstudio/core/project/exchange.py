"""Verdicts and examples that come from a file: someone's project, or a table."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.words import counted
from segstudio.core.model.verdicts import (
    Verdict,
    VerdictRecord,
    matching,
    most_used_setup,
    unknown_segmenters,
)
from segstudio.core.project.locating import locate_images
from segstudio.core.project.opening import is_project
from segstudio.core.project.store import Change, Project
from segstudio.core.project.verdict_csv import read_verdicts


@dataclass(frozen=True)
class Import:
    """What became of the verdicts in a file. `change` also has the fuller copies of those already there."""

    change: Change
    offered: int
    added: int
    replacing: int
    outdated: int
    """Contradicted by a later verdict of the same observer."""
    disputed: int
    """Contradicted by one of the same observer and time, which stays too."""
    other_settings: int
    on_removed_images: int
    switched_to: str | None
    """The segmenter that a project without verdicts took from these."""
    offered_examples: int

    def __str__(self) -> str:
        repeated = self.offered - self.added - self.replacing - self.outdated
        counts = {
            "replaced the same observer's earlier": self.replacing,
            "left out for the same observer's later": self.outdated,
            "there already": repeated,
            "kept beside a contradicting verdict of the same observer and time": self.disputed,
            "given under other settings, and so out of the fit": self.other_settings,
            "on removed images, and so out of the fit": self.on_removed_images,
        }
        parts = [f"Added {self.added:,} of {counted(self.offered, 'verdict')}"]
        parts += [f"{count:,} {words}" for words, count in counts.items() if count]
        sentences = ["; ".join(parts) + ".", *unknown_segmenters(self.change.added)]
        if self.offered_examples:
            taken, offered = len(self.change.added_examples), counted(self.offered_examples, "example")
            sentences.append(f"Added or updated {taken:,} of {offered}.")
        if self.switched_to:
            sentences.append(f"The project now uses {self.switched_to}, as those verdicts do.")
        return " ".join(sentences)


def import_verdicts(project: Project, path: Path) -> Import:
    """Add the verdicts of a CSV file, or those of a project with its examples, all or none."""
    settings, their_images, their_removed, examples = project.settings, [], set(), []
    if is_project(path):
        with Project(path, read_only=True) as other:
            records, their_images = other.stored_records, list(other.images.values())
            their_removed, examples = other.removed, other.stored_examples
            project.take_networks(other)
    else:
        records = read_verdicts(path, settings.setup, settings.working_sizes[0])
    before, was_empty = set(project.images), not project.stored_records
    change = project.merge(records, examples)
    if newcomers := set(project.images) - before:
        project.put_images(image for image in their_images if image.ref in newcomers)
        project.remove_images(newcomers & their_removed)
        locate_images(project, [path.parent])
    switched_to = _follow_segmenter(project) if was_empty else None
    return _account(project, records, change, switched_to, len(examples))


def _follow_segmenter(project: Project) -> str | None:
    """Take the verdicts' segmenter, if that brings them into a fit that would otherwise be empty."""
    records, settings = project.records, project.settings
    if records and not matching(records, settings.setup):
        settings = settings.changed(segmenter=most_used_setup(records).segmenter)
        if matching(records, settings.setup):
            with suppress(SegstudioError):  # A table names a network, but does not hold it.
                project.save_settings(settings)
                return settings.setup.segmenter.name
    return None


def _account(
    project: Project, offered: Sequence[VerdictRecord], change: Change, switched_to: str | None, examples: int
) -> Import:
    def answers(records: Iterable[VerdictRecord]) -> defaultdict[Hashable, list[Verdict]]:
        found = defaultdict(list)
        for record in records:
            found[project.subject(record)].append(record.verdict)
        return found

    now, gone = answers(project.stored_records), answers(change.removed)
    news, replacing, disputed = [], 0, 0
    for record in change.added:
        subject = project.subject(record)
        if record.verdict in gone[subject]:
            gone[subject].remove(record.verdict)
        else:
            news.append(record)
            replacing += bool(gone[subject])
            disputed += len(set(now[subject])) > 1
    return Import(
        change,
        offered=len(offered),
        added=len(news) - replacing,
        replacing=replacing,
        outdated=sum(record.verdict not in now[project.subject(record)] for record in offered),
        disputed=disputed,
        other_settings=sum(each.setup.is_known for each in news)
        - len(matching(news, project.settings.setup)),
        on_removed_images=sum(record.tile.image in project.removed for record in news if record.tile),
        switched_to=switched_to,
        offered_examples=examples,
    )
