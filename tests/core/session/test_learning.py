"""Fixing tiles and training on them, on asyncio's loop."""

import asyncio
import functools
import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from PIL import Image

from benchmarks.stand_in import StandInTrainer, trained_on
from segstudio.core.imaging.working_size import NATIVE, WorkingSize
from segstudio.core.metrics.objects import ObjectCounts
from segstudio.core.model.examples import UNKNOWN
from segstudio.core.model.verdicts import Verdict
from segstudio.core.project import Project, ProjectSettings
from segstudio.core.project.adding import add_images
from segstudio.core.session.learner import TrainerProcess
from segstudio.core.session.lessons import Lesson, Outlook, lessons_of, outlook
from segstudio.core.session.sample_images import cell_picture
from segstudio.core.session.session import Session

picture = functools.cache(cell_picture)


def on_a_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


async def until(condition):
    async with asyncio.timeout(300):
        while not condition():
            await asyncio.sleep(0.002)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """start() opens a project of three pictures of four tiles each, after closing it if it is open."""
    monkeypatch.setattr(Session, "trainer", StandInTrainer)
    for number in 1, 2, 3:
        Image.fromarray(picture(number)[0][:240, :320]).save(tmp_path / f"{number}.png")
    with Project.create(tmp_path / "a.segstudio", ProjectSettings()) as project:
        add_images(project, [tmp_path])
    sessions = []

    def start():
        if sessions:
            sessions.pop().close()
        sessions.append(Session(Project(project.path), "ada", asyncio.get_running_loop()))
        return sessions[0]

    yield start
    sessions.pop().close()


def right_answer(shown):
    labels = np.full(shown.start.shape, UNKNOWN)
    labels[shown.focus.slices] = picture(int(shown.image.path.stem))[1][shown.tile.rect.slices]
    return labels


async def fix(session):
    if not session.fixing.active:
        session.fixing.next()
    await until(lambda: session.fixing.shown)
    shown = session.fixing.shown
    session.fixing.set_touched(True)
    session.fixing.confirm(right_answer(shown), gestures=3)
    return shown


async def settled(session):
    await asyncio.sleep(0.01)
    await until(lambda: session.jobs.is_idle and not (session.learner.is_training or session.model.is_stale))


def network(session):
    return session.state.settings.setup.network


@on_a_loop
async def test_each_example_is_one_undo_step_and_the_weights_follow(start):
    session, weights, tiles = start(), [None], []
    for _ in range(3):
        tiles.append(await fix(session))
        await settled(session)
        weights.append(network(session))
    assert len(set(weights)) == 4
    assert len({each.image for each in tiles}) == 3
    for shown, example in zip(tiles, session.state.examples, strict=True):
        assert example.rect == shown.tile.rect
        assert np.array_equal(example.labels(), right_answer(shown)[shown.focus.slices])
    assert len(session.state.undoable) == len(lessons_of(session.state.examples)) == 3
    assert session.model.exportable.setup.network == weights[-1]
    for earlier in weights[-2::-1]:
        session.state.undo()
        await settled(session)
        assert network(session) == earlier
    assert session.state.settings == ProjectSettings()
    assert len(session.state.redoable) == 3


@on_a_loop
async def test_new_weights_wait_for_the_tile_and_the_next_is_ready_with_them(start):
    session = start()
    session.learner.hold("test", True)
    await fix(session)
    await until(lambda: session.fixing.shown)
    session.fixing.set_touched(True)
    session.learner.hold("test", False)
    shown = session.fixing.shown
    await settled(session)
    await settled(session)
    assert (network(session), session.fixing.shown) == (None, shown)
    session.fixing.confirm(right_answer(shown))
    assert network(session)
    assert session.fixing.shown.request.setup.network == network(session)


@on_a_loop
async def test_verdicts_reach_new_weights_even_if_given_while_those_wait(start):
    session = start()
    session.learner.hold("test", True)
    await fix(session)
    session.fixing.close()
    session.judging.set_visible(True)
    for _ in range(2):
        await settled(session)
        await until(lambda: session.judging.cursor.shown)
        session.judging.judge(Verdict.OVER)
    session.learner.hold("test", False)
    await settled(session)
    assert [each.setup.network for each in session.state.verdicts.records] == [network(session)] * 2
    assert network(session)
    session.state.undo()
    assert len(session.state.verdicts.records) == 1


@on_a_loop
async def test_waiting_weights_are_dropped_with_their_example(start):
    session = start()
    session.learner.hold("test", True)
    await fix(session)
    await settled(session)
    session.state.delete_examples(session.state.examples)
    session.learner.hold("test", False)
    assert session.state.settings == ProjectSettings()


@on_a_loop
async def test_reopening_does_not_train_and_going_back_lasts(start):
    session = start()
    await fix(session)
    await fix(session)
    await settled(session)
    before, session = session.model.exportable, start()
    await settled(session)
    assert (session.model.exportable, session.learner.trainer.plans) == (before, [])

    session.state.change_settings(**dict(session.state.settings.untaught()))
    session = start()
    session.state.delete_examples(session.state.examples[:1])
    await settled(session)
    assert network(session) is None
    assert session.state.settings.taught().setup.network not in (None, before.setup.network)


@on_a_loop
async def test_a_result_worse_than_untaught_is_not_used(start, monkeypatch):
    counts = {"held_out": ObjectCounts(1, 9, 9), "untaught": ObjectCounts(8, 9, 9)}
    session = start()
    await fix(session)
    await settled(session)
    monkeypatch.setattr("benchmarks.stand_in.trained_on", lambda plan: trained_on(plan)._replace(**counts))
    session.learner.told.connect((news := []).append)
    await fix(session)
    await settled(session)
    assert network(session) is None
    assert "did not beat merge" in news[-1]


@on_a_loop
async def test_a_reopened_example_is_replaced_and_keeps_its_figures(start):
    session = start()
    shown = await fix(session)
    (first,) = session.state.examples
    session.fixing.reopen(first)
    await until(lambda: session.fixing.shown)
    again = session.fixing.shown
    assert again.tile == shown.tile
    assert np.array_equal(again.start, right_answer(shown))
    session.fixing.confirm(np.minimum(again.start, 1))
    (second,) = session.state.examples
    assert (second.id, second.figures, second.labels().max()) == (first.id, first.figures, 1)


@on_a_loop
async def test_a_tile_at_half_size_is_stored_in_the_files_pixels(start):
    session, half = start(), WorkingSize.parse(160)
    session.state.change_settings(working_sizes=(half,))
    session.fixing.open(session.state.images[0].tile(half, (160, 120), 0))
    await until(lambda: session.fixing.shown)
    labels = picture(1)[1][:240:2, :320:2]
    session.fixing.confirm(labels)
    assert np.array_equal(session.state.examples[0].labels(), labels.repeat(2, 0).repeat(2, 1))
    await settled(session)
    await settled(session)
    assert session.fixing.shown.tile.working_size == NATIVE


@pytest.mark.parametrize(
    ("f1s", "expected"),
    [
        ([0.2, 0.2, 0.2], Outlook.LEARNING),
        ([0.2, 0.5, 0.6, 0.7, 0.8, 0.7, 0.8, 0.8], Outlook.LEARNING),
        ([0.2, 0.7, 0.8, 0.7, 0.8, 0.8, 0.7, 0.8, 0.7, 0.8], Outlook.LEVEL),
        ([0.2, 0.7, 0.8, 0.7, 0.8, 0.8, 0.7, 0.8, 0.7, 0.3], Outlook.LEARNING),
        ([0.2, 1, 0.9, 1, 1, 1], Outlook.RIGHT),
        ([0.2, 1, 0.9, 1, 1, 1, 0.7], Outlook.RIGHT),
        ([0.2, 1, 0.9, 1, 1, 1, 0.7, 0.7], Outlook.LEARNING),
    ],
)
def test_the_outlook_follows_the_latest_tiles(f1s, expected):
    assert outlook([Lesson(f1, 0.2, 10, 1, time) for time, f1 in enumerate(f1s)]) is expected


def test_the_outlook_says_when_the_untaught_segmenter_does_as_well():
    assert outlook([Lesson(0.96, 0.98, 10, 1, time) for time in range(6)]) is Outlook.NO_GAIN


@on_a_loop
async def test_the_real_trainer_survives_a_kill_and_learns_the_sample(start, monkeypatch):
    monkeypatch.setattr(Session, "trainer", TrainerProcess)
    session = start()
    session.jobs.failed.connect((problems := []).append)
    await fix(session)
    await fix(session)
    session.learner.trainer.process.kill()
    await until(lambda: network(session))
    (problem,) = problems
    assert "started again" in problem
    child = psutil.Process(session.learner.trainer.process.pid)
    assert os.name != "posix" or child.nice() > os.nice(0) or os.nice(0) == 19
    await until(lambda: session.fixing.shown and session.fixing.shown.request.setup.network)
    await fix(session)
    last = lessons_of(session.state.examples)[-1]
    assert last.f1_before > last.f1_untaught + 0.3
    start()
    assert not child.is_running()


def test_the_child_ends_when_its_parent_is_killed():
    program = (
        "import asyncio, time; from segstudio.core.session.child import Child, _nothing\n"
        "child = Child(asyncio.new_event_loop(), None, _nothing); child.start()\n"
        "print(child.process.pid, flush=True); time.sleep(300)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=-1, stderr=-1) as parent:
        parent.stdout.readline()
        parent.kill()
        # The child shares this pipe, which therefore ends only when both have.
        assert parent.communicate(timeout=120)[1] == b""
