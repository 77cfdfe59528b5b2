"""From examples to a stored, carried and exported result. One tiny network serves all the tests."""

import base64
import json
import pickle
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
import tifffile
from PIL import Image

from segstudio.core import (
    Project,
    SegstudioError,
    SegstudioWarning,
    adaptive_segment,
    compare_with_truth,
    learn,
    load_model,
    save_model,
    segment_at_scale,
    train_from_file,
)
from segstudio.core.imaging.tiles import LADDER, Rect
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.learning.network import training
from segstudio.core.metrics.objects import ObjectCounts
from segstudio.core.model.examples import Example
from segstudio.core.model.verdicts import Verdict, VerdictRecord, matching
from segstudio.core.project import Change
from segstudio.core.project.adding import add_images
from segstudio.core.project.locating import locate_images
from segstudio.core.segmenters.learned.packing import Network
from segstudio.core.session import file_training
from segstudio.core.session.example_training import TrainingPlan, adopt, train_examples
from segstudio.core.session.teaching import teach_examples

WHOLE = Rect(0, 0, 160, 120)


def cells(seed):
    y, x = np.mgrid[:120, :160]
    truth = ((y // 40 * 4 + x // 40 + 1) * (np.hypot(y % 40 - 19, x % 40 - 19) < 12)).astype(np.uint8)
    return (60 + 90 * (truth > 0) + np.random.default_rng(seed).normal(0, 8, truth.shape)).astype(
        np.uint8
    ), truth


@pytest.fixture(scope="module", autouse=True)
def briefly():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(training, "CHECKS", (15,))
        yield


@pytest.fixture(scope="module")
def original(tmp_path_factory, briefly):
    folder = tmp_path_factory.mktemp("taught")
    for name in ("images", "truth"):
        (folder / name).mkdir()
        for seed in range(2):
            Image.fromarray(cells(seed)[name == "truth"]).save(folder / name / f"{seed}.png")
    with Project.create(folder / "p.segstudio") as project:
        add_images(project, [folder / "images"])
        teach_examples(list(project.images.values()), folder / "truth").store(project)
        plan = pickle.loads(pickle.dumps(TrainingPlan.of(project)))
    *_, trained = train_examples(plan)
    return folder, trained._replace(untaught=ObjectCounts(6, 24, 24))


@pytest.fixture
def trained(original):
    return original[1]


@pytest.fixture
def project(original, tmp_path):
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True)
    with Project(tmp_path / "p.segstudio") as project:
        yield project


def take(project, trained):
    return adopt(project, TrainingPlan.of(project), trained)


def retrained(trained, number):
    weights = dict(trained.segmenter.weights)
    weights["outputs.bias"] = weights["outputs.bias"] + 0.01 * number
    return trained._replace(segmenter=trained.segmenter.model_copy(update={"network": Network.of(weights)}))


def judge(project, *answers, size=NATIVE):
    """Verdicts on the first image, each as (verdict, k, regions)."""
    image, setup = next(iter(project.images.values())), project.settings.setup
    tile = image.tile(size, setup.tile_size, 0)
    return project.record(
        VerdictRecord(Verdict(verdict), {"k": k}, {"uw": 0.5, "regions": regions}, setup, size, tile, "ann")
        for verdict, k, regions in answers
    )


def in_sight(project):
    return matching(project.records, project.settings.setup)


def sql(project, statement):
    with closing(sqlite3.connect(project.path)) as connection, connection:
        return connection.execute(statement).fetchall()


def test_the_stored_weights_are_exported_and_applied_without_training_or_jax(project, trained, tmp_path, run):
    assert "untaught 0.25" in take(project, trained)
    assert len(project.properties["settings"]) < 5000
    assert "2 examples on 2 images; held-out F1" in run("train", "p.segstudio", "-o", "m.json").stdout
    model = load_model(tmp_path / "m.json")
    assert model.setup.segmenter == trained.segmenter and not model.is_starter
    pixels, truth = cells(9)
    Image.fromarray(pixels).save(tmp_path / "new.png")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "segstudio",
        "segment",
        "new.png",
        "--model",
        "m.json",
    ]
    done = subprocess.run([*command, "-o", "out"], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert " numpy\n" in done.stderr and " jax" not in done.stderr
    labels = adaptive_segment(pixels, model).labels
    assert np.array_equal(tifffile.imread(next((tmp_path / "out").glob("new*.tif"))), labels)
    assert compare_with_truth(labels, [truth]).f1 == 1 and labels[0, 0] == 0
    assert segment_at_scale(pixels, 20, segmenter=model.setup.segmenter).count >= 12


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-4000], "damaged"),
        (lambda text: text[:9000] + "AAAA" + text[9004:], "damaged"),
        (lambda _: base64.b64encode(b"no archive").decode(), "damaged"),
        (lambda _: "ab" * 32, "weights are missing"),
        (lambda _: None, "weights are missing"),
        (lambda _: "é", "not a valid model"),
    ],
)
def test_a_damaged_model_is_refused_in_one_short_sentence(project, trained, tmp_path, damage, cause):
    take(project, trained)
    save_model(train_from_file(project.path), path := tmp_path / "m.json")
    fields = json.loads(path.read_text())
    fields["setup"]["segmenter"]["network"] = damage(fields["setup"]["segmenter"]["network"])
    path.write_text(json.dumps(fields))
    with pytest.raises(SegstudioError, match=cause) as caught:
        load_model(path)
    assert len(str(caught.value)) < len(str(path)) + 150


def test_a_project_with_a_damaged_network_opens_untaught_and_trains_again(project, trained):
    take(project, trained)
    project.close()
    sql(project, "UPDATE networks SET content = x'00'")
    with Project(project.path) as again:
        assert again.settings.setup.segmenter.name == "merge" and "damaged" in again.notes[0]
        assert not TrainingPlan.of(again).is_up_to_date
        take(again, trained)
    assert train_from_file(project.path).setup.network.data == trained.segmenter.network.data


def test_verdicts_are_carried_without_drift_and_found_on_going_back(project, trained):
    judge(project, ("over", 3, 500), ("well", 40, 12), ("under", 900, 0))
    judge(project, ("well", 40, 12), size=WorkingSize.parse(80))
    given = project.records
    take(project, trained)
    first = in_sight(project)
    assert [each.k for each in first] == [LADDER[0], 100, LADDER[-1], 100]
    assert first[1].features["regions"] == 12 and first[3].tile.rect == WHOLE
    for number in range(1, 4):
        take(project, retrained(trained, number))
        assert len(in_sight(project)) == 4
    take(project, trained)
    assert len(sql(project, "SELECT digest FROM networks")) == 1
    with Project(project.path, read_only=True) as again:
        assert in_sight(again) == first
    project.save_settings(project.settings.untaught())
    assert tuple(in_sight(project)) == given and project.settings.setup.segmenter.name == "merge"
    project.save_settings(project.settings.taught())
    assert in_sight(project) == first


def test_a_carried_verdict_is_deleted_undone_and_overruled_like_any_other(project, trained):
    added = judge(project, ("well", 40, 12))
    take(project, trained)
    deletion = project.apply(Change(removed=project.records))
    assert not project.records
    project.apply(deletion.inverse())
    assert len(in_sight(project)) == 1
    judge(project, ("over", LADDER[16], 12))
    assert [each.verdict for each in in_sight(project)] == ["over"]
    take(project, retrained(trained, 1))
    project.apply(added.inverse())
    assert [each.verdict for each in in_sight(project)] == ["over"]
    assert len(sql(project, "SELECT digest FROM networks")) == 2


@pytest.mark.filterwarnings("ignore:.*other settings")
@pytest.mark.parametrize("regions", [0, 500])
def test_only_verdicts_on_a_trained_network_move_its_k(project, trained, regions):
    def k():
        return adaptive_segment(cells(0)[0], train_from_file(project.path)).tile_ks.item()

    judge(project, ("over", 1, 900), ("under", 9000, 0), *(("well", k, regions) for k in LADDER[5:25]))
    take(project, trained)
    assert k() == pytest.approx(100, rel=0.3)
    judge(project, *(("over" if k < 700 else "well" if k < 3000 else "under", k, 12) for k in LADDER))
    assert k() > 400


def test_a_worse_result_or_none_leaves_the_project_untaught(project, trained):
    project.save_settings(before := project.settings.changed(working_sizes=("80",), shift=0.5))
    take(project, trained)
    assert (project.settings.working_sizes, project.settings.training.shift) == ((NATIVE,), 0)
    assert "did not beat merge" in take(project, trained._replace(held_out=ObjectCounts(1, 24, 24)))
    assert project.settings.changed(learning=None) == before and TrainingPlan.of(project).is_up_to_date
    with pytest.warns(SegstudioWarning, match="did not beat merge"):
        assert train_from_file(project.path).setup.segmenter.name == "merge"
    take(project, trained)
    take(project, None)
    assert project.settings == before and not sql(project, "SELECT digest FROM networks")


def test_what_makes_a_network_out_of_date(project, trained, tmp_path):
    take(project, trained)
    change = project.apply(Change(removed_examples=project.examples[:1]))
    assert not TrainingPlan.of(project).is_up_to_date
    project.apply(change.inverse())
    assert not teach_examples(list(project.images.values()), tmp_path / "truth").store(project)
    assert TrainingPlan.of(project).is_up_to_date and not TrainingPlan.of(project, "bo").examples
    (tmp_path / "images/0.png").unlink()
    locate_images(project)
    plan = TrainingPlan.of(project)
    assert plan.is_up_to_date and plan.notes == ["Left out 1 example on 0.png: missing or changed."]


def test_train_keeps_its_result_unless_it_is_stopped_or_the_project_is_open(project, trained, monkeypatch):
    def stopped(*_):
        yield trained
        raise KeyboardInterrupt

    monkeypatch.setattr(file_training, "train_examples", lambda *_: [trained])
    with pytest.warns(SegstudioWarning, match="does not keep this training"):
        model = train_from_file(project.path)
    project.close()
    content = project.path.read_bytes()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(file_training, "train_examples", stopped)
        train_from_file(project.path)
    assert project.path.read_bytes() == content
    assert train_from_file(project.path) == model
    monkeypatch.setattr(file_training, "train_examples", lambda *_: [retrained(trained, 1)])
    assert train_from_file(project.path) == model != train_from_file(project.path, seed=1)


def test_examples_without_any_object_get_one_sentence(project):
    empty = (
        Example.of(each.image, WHOLE, np.zeros((120, 160), int), id=each.id) for each in project.examples
    )
    project.apply(Change(added_examples=tuple(empty)))
    with pytest.raises(SegstudioError, match="show no object"):
        train_from_file(project.path)


def test_examples_are_written_as_truths_that_teach_reads(project, tmp_path, run):
    first = project.examples[0]
    labels = np.ma.masked_equal(cells(0)[1][10:70, 5:90], 2)
    example = Example.of(first.image, Rect(5, 10, 85, 60), labels, "=ann", figures={"f1": 0.5})
    project.apply(Change(added_examples=(example,), removed_examples=(first,)))
    header, *rows = run("examples", "p.segstudio", "-o", "out").stdout.splitlines()
    assert len(rows) == 2 and header.endswith(",f1") and ",=ann" not in rows[1]
    run("teach", "images", "--truth", "out", "-o", "new.segstudio")
    with Project(tmp_path / "new.segstudio") as new:
        assert not new.records
        copies = {each.image: each for each in new.examples}
    for each in project.examples:
        assert copies[each.image].rect == each.rect
        pairs = set(zip(each.labels().flat, copies[each.image].labels().flat, strict=True))
        assert len(pairs) == len(np.unique(each.labels())) == len({copy for _, copy in pairs})
        assert all(own == copy for own, copy in pairs if min(own, copy) <= 0)


def test_a_corrected_truth_replaces_its_example_and_of_several_the_middle_one_is_kept(project, tmp_path):
    truth = cells(0)[1]
    (tmp_path / "truth/0.png").unlink()
    np.save(tmp_path / "truth/0.npy", [np.minimum(truth, count) for count in (12, 11, 5, 9, 4)])
    teach_examples(list(project.images.values()), tmp_path / "truth").store(project)
    assert sorted(each.labels().max() for each in project.examples) == [9, 12]


@pytest.mark.filterwarnings("ignore:Training did not beat")
@pytest.mark.parametrize("contradicted", [False, True])
def test_one_example_or_contradictory_ones_give_a_model(contradicted):
    pixels, truth = cells(0)
    truths = (
        [truth, np.where(truth > 6, 0, truth)] if contradicted else [np.ma.masked_array(truth, truth > 8)]
    )
    model = learn([pixels.astype(np.uint16) * 9] * len(truths), truths)
    labels = adaptive_segment(cells(1)[0].astype(np.uint16) * 9, model).labels
    assert compare_with_truth(labels, [truth]).f1 > 0.6


@pytest.mark.parametrize(
    ("truths", "cause"),
    [
        ([cells(0)[1][:50]], "is 160×50 pixels, but its image is 160×120"),
        ([cells(0)[1] * 0], "no object"),
        ([np.ma.masked_all((120, 160), int)], "every pixel unknown"),
        ([cells(0)[1] / 7], "array of integers"),
        ([], "1 image and 0 truths"),
        (cells(0)[1], "a list of truths"),
    ],
)
def test_learn_names_what_is_wrong(truths, cause):
    with pytest.raises(SegstudioError, match=cause):
        learn([cells(0)[0]], truths)


def test_a_learned_model_segments_a_video(project, trained, tmp_path, write_video, run):
    take(project, trained)
    save_model(train_from_file(project.path), tmp_path / "m.json")
    write_video("film.mp4", [np.dstack([cells(seed)[0]] * 3) for seed in range(3)])
    run("segment", "film.mp4", "--model", "m.json", "-o", "out")
    frames = tifffile.imread(next((tmp_path / "out").glob("film*.tif")))
    assert [compare_with_truth(frame, [cells(0)[1]]).f1 for frame in frames] == [1, 1, 1]
