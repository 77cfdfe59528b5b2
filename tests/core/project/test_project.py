import os
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image

from benchmarks.durability import kill_trials
from segstudio.core import SegstudioError, SegstudioWarning, read_image, segment, train_from_file
from segstudio.core.imaging.labels import crop_labels
from segstudio.core.imaging.tiles import LADDER
from segstudio.core.model.verdicts import Origin, Verdict, matching
from segstudio.core.project import Change, ImageState, Project
from segstudio.core.project.adding import add_images
from segstudio.core.project.exchange import import_verdicts
from segstudio.core.project.locating import locate_images
from segstudio.core.project.opening import open_project
from segstudio.core.segmenters.registry import make_segmenter
from segstudio.core.session.image_cache import ImageCache
from segstudio.core.session.ladders import LadderRequest


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "photos é"
    folder.mkdir()
    for name in ("astronaut", "chelsea"):
        Image.fromarray(getattr(skimage.data, name)()).resize((320, 240)).save(folder / f"{name}.png")
    return folder


@pytest.fixture
def project(folder):
    with open_project([folder])[0] as project:
        add_images(project, [folder])
        yield project


def ladder_of(project, image=0, tile=0):
    settings, entry = project.settings, list(project.images.values())[image]
    place = entry.tile(settings.working_sizes[0], settings.setup.tile_size, tile)
    return ImageCache().ladder(LadderRequest(entry, place, settings.setup, settings.contrast))


def judge(project, image=0, observer="first", steps=(3, 16, 30)):
    ladder = ladder_of(project, image)
    pairs = zip(steps, Verdict, strict=False)
    return project.record(ladder.record(*pair, observer, Origin.GUIDED) for pair in pairs)


def reopened(project):
    project.close()
    return Project(project.path)


def test_a_tile_is_the_crop_of_the_whole_image(project):
    ladder = ladder_of(project, tile=3)
    image = read_image(ladder.request.image.path)
    for step in (0, 16, 24):
        whole = segment(image, LADDER[step], "merge")
        assert np.array_equal(ladder.scenes[step].labels, crop_labels(whole, ladder.request.tile.rect))


def test_everything_is_there_after_reopening(project):
    judge(project)
    project.save_settings(project.settings.changed(fit="paper", shift=0.5))
    with reopened(project) as again:
        assert (again.records, again.images, again.settings) == (
            project.records,
            project.images,
            project.settings,
        )


def test_numpy_numbers_are_stored_as_numbers(project):
    record = judge(project).added[0]
    project.record([replace(record, features={"uw": np.float32(0.25)}, time=np.float32(7))])
    with reopened(project) as again:
        assert (again.records[-1].uw, again.records[-1].time) == (0.25, 7)


def test_judging_again_replaces_only_that_observers_verdict(project):
    first = judge(project).added[0]
    judge(project, observer="second")
    change = project.record([replace(first, verdict=Verdict.UNDER)])
    assert (len(project.records), change.removed) == (6, (first,))
    project.apply(change.inverse())
    with reopened(project) as again:
        assert first in again.records
        assert len(again.records) == 6


def test_other_settings_neither_mix_nor_lose_verdicts(project):
    before = project.settings
    judge(project)
    project.save_settings(before.changed(segmenter=make_segmenter("graph", min_size=9)))
    judge(project, steps=(3,))
    with reopened(project) as again:
        assert len(matching(again.records, again.settings.setup)) == 1
        assert len(matching(again.records, before.setup)) == 3


def test_deep_images_get_one_range_that_leaves_earlier_verdicts_in_the_fit(project, tmp_path):
    judge(project)
    for gain in (2, 12):
        tifffile.imwrite(tmp_path / f"deep{gain}.tif", 100 + skimage.data.camera().astype(np.uint16) * gain)
    add_images(project, sorted(tmp_path.glob("*.tif")))
    assert project.settings.setup.bands.range == pytest.approx((100, 100 + 255 * 12), abs=400)
    assert len(matching(project.records, project.settings.setup)) == 3


@pytest.mark.parametrize(
    ("dtype", "suffix", "size"), [(np.uint8, "jpg", "640"), (np.uint16, "tif", "native")]
)
def test_only_large_photographs_get_a_smaller_working_size(tmp_path, dtype, suffix, size):
    Image.fromarray(np.tile(skimage.data.camera(), (3, 3)).astype(dtype)).save(tmp_path / f"large.{suffix}")
    with open_project([tmp_path])[0] as project:
        add_images(project, [tmp_path])
        assert list(map(str, project.settings.working_sizes)) == [size]


def test_a_removed_image_returns_with_its_verdicts(project, folder):
    judge(project)
    project.remove_images(list(project.images)[:1])
    with reopened(project) as again:
        add_images(again, [folder], restore=False)
        assert (len(again.images), again.records) == (1, ())
        add_images(again, [folder])
        assert (len(again.images), len(again.records)) == (2, 3)


def test_a_moved_folder_opens_whole(project, folder, tmp_path):
    judge(project)
    project.close()
    moved = folder.rename(tmp_path / "elsewhere")
    with open_project([moved])[0] as again:
        assert not locate_images(again)
        assert {image.path.parent for image in again.images.values()} == {moved}
        assert len(again.records) == 3


def test_renamed_and_swapped_images_are_found_by_content(project, folder):
    astronaut, chelsea = project.images
    (folder / "deeper").mkdir()
    (folder / "astronaut.png").rename(folder / "deeper" / "renamed.png")
    (folder / "chelsea.png").rename(folder / "astronaut.png")
    assert not locate_images(project)
    with reopened(project) as again:
        assert again.images[astronaut].path == folder / "deeper" / "renamed.png"
        assert again.images[chelsea].path == folder / "astronaut.png"


def test_changed_and_missing_images_are_flagged_and_keep_their_verdicts(project, folder):
    judge(project, 0)
    judge(project, 1)
    Image.fromarray(skimage.data.coffee()).save(folder / "astronaut.png")
    (folder / "chelsea.png").unlink()
    with pytest.raises(SegstudioError, match="has changed"):
        ladder_of(project)
    assert [image.state for image in locate_images(project)] == [ImageState.CHANGED, ImageState.MISSING]
    with reopened(project) as again:
        assert len(again.records) == 6


def test_a_copied_image_can_be_shown_before_the_project_has_checked_it(project, folder):
    ks = ladder_of(project).study.ks
    os.utime(folder / "astronaut.png", (1, 1))
    assert ladder_of(project).study.ks == ks


def test_merging_twice_adds_nothing_and_keeps_later_verdicts(project, folder, tmp_path):
    mine = judge(project).added
    with Project.create(tmp_path / "theirs.segstudio") as theirs:
        add_images(theirs, [folder])
        judge(theirs, 1, "second")
        theirs.record([replace(mine[0], verdict=Verdict.UNDER, time=mine[0].time - 60)])
    assert len(import_verdicts(project, theirs.path).change.added) == 3
    assert import_verdicts(project, theirs.path).change == Change()
    assert {record.verdict for record in project.records if record.k == mine[0].k} == {"over"}


def test_a_project_starts_on_merge_and_the_paper_preset_on_graph(project):
    paper = project.settings.with_paper_preset()
    assert (project.settings.setup.segmenter.name, paper.setup.segmenter.name) == ("merge", "graph")
    assert paper.with_defaults(project.settings.working_sizes[0]) == project.settings


def test_training_gives_the_adjusted_starter_and_later_carries_the_limits(project):
    with pytest.raises(SegstudioError, match="verdict"):
        train_from_file(project.path)
    project.save_settings(project.settings.changed(starter_shift=-1, keep={"min_area": 30}))
    with pytest.warns(SegstudioWarning, match="no verdict in it"):
        starter = train_from_file(project.path)
    assert (starter.is_starter, starter.fit_at().shift, starter.keep.min_area) == (True, -1, 30)
    judge(project)
    learned = train_from_file(project.path)
    assert (learned.is_starter, learned.fit_at().shift, learned.keep.min_area) == (False, 0, 30)


def test_a_second_writer_is_refused_but_a_reader_is_not(project):
    judge(project)
    with pytest.raises(SegstudioError, match="open in another"):
        Project(project.path)
    with Project(project.path, read_only=True) as reader:
        assert len(reader.records) == 3


def test_a_read_only_project_is_left_untouched(project):
    record = judge(project).added[0]
    project.close()
    project.path.chmod(0o444)
    content = project.path.read_bytes()
    with Project(project.path) as again, pytest.raises(SegstudioError, match="read-only"):
        again.apply(Change(removed=(record,)))
    assert len(again.records) == 3
    assert project.path.read_bytes() == content


def test_a_full_disk_loses_nothing(project):
    judge(project)
    ladder, connection = ladder_of(project, 1), project._database.connection
    many = [ladder.record(step, Verdict.OVER, "first", Origin.RANGE) for step in range(33)]
    connection.execute("PRAGMA max_page_count = 1")  # SQLite's own way to run out of room.
    with pytest.raises(SegstudioError, match="the disk is full"):
        project.record(many)
    assert len(project.records) == 3
    connection.execute("PRAGMA max_page_count = 100000")
    project.record(many)
    with reopened(project) as again:
        assert len(again.records) == 36


def test_other_files_are_refused_and_unchanged(project, tmp_path):
    project.close()
    newer, foreign, text = (tmp_path / f"{name}.segstudio" for name in ("newer", "foreign", "text"))
    shutil.copy(project.path, newer)
    for path, statement in ((newer, "PRAGMA user_version = 99"), (foreign, "CREATE TABLE other (x)")):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)
    text.write_text("k,uw,verdict\n" * 50)
    for path, cause in ((newer, "newer segstudio"), (foreign, "not a segstudio"), (text, "not a segstudio")):
        content = path.read_bytes()
        with pytest.raises(SegstudioError, match=cause):
            Project(path)
        assert path.read_bytes() == content
    with pytest.raises(SegstudioError, match="no project file"):
        Project(tmp_path / "mistyped.segstudio")
    assert not (tmp_path / "mistyped.segstudio").exists()


def test_bad_input_makes_no_project(tmp_path):
    with pytest.raises(SegstudioError):
        open_project([tmp_path])
    (tmp_path / "notes.png").write_text("not a picture")
    with pytest.raises(SegstudioError, match=r"notes\.png"):
        open_project([tmp_path])
    assert [path.name for path in tmp_path.iterdir()] == ["notes.png"]


def test_truncated_and_altered_projects_open_or_get_a_sentence(project, tmp_path):
    judge(project)
    project.close()
    sound, rng, refused = project.path.read_bytes(), random.Random(0), 0
    used = [index for index, byte in enumerate(sound) if byte]
    for trial in range(400):
        content = bytearray(sound[: rng.randrange(len(sound))] if trial % 4 == 0 else sound)
        for index in rng.sample(used, 2) if trial % 4 else ():
            content[index] = rng.randrange(256)
        (tmp_path / "damaged.segstudio").write_bytes(content)
        try:
            with Project(tmp_path / "damaged.segstudio") as opened:
                assert len(opened.records) == 3
        except SegstudioError as error:
            assert "damaged.segstudio" in str(error)
            refused += 1
    assert refused > 200


def test_killing_the_window_loses_no_acknowledged_verdict(folder, tmp_path):
    outcome = kill_trials(folder, tmp_path, trials=2)
    assert outcome.acknowledged > 0
    assert outcome.lost == 0
