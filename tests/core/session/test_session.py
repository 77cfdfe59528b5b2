"""A session is driven as the window drives it, but on asyncio's loop."""

import asyncio
import subprocess
import sys
from pathlib import Path

import skimage.data
from PIL import Image

from segstudio.core.learning.training import train
from segstudio.core.model.setups import Setup
from segstudio.core.model.verdicts import Verdict
from segstudio.core.project import Project, ProjectSettings
from segstudio.core.project.adding import add_images
from segstudio.core.session.session import Session


async def until(condition):
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.002)


async def judge_undo_and_learn(folder):
    Image.fromarray(skimage.data.astronaut()).resize((320, 240)).save(folder / "astronaut.png")
    project = Project.create(folder / "a.segstudio", ProjectSettings(setup=Setup()))
    add_images(project, [folder / "astronaut.png"])
    session = Session(project, "ada", asyncio.get_running_loop())
    state, model, judging = session.state, session.model, session.judging
    judging.set_visible(True)
    for k, verdict in ((10, Verdict.OVER), (100, Verdict.WELL), (3000, Verdict.UNDER)):
        await until(lambda: judging.cursor.shown)
        judging.set_k(k)
        await until(lambda: judging.cursor.shown)
        judged = judging.cursor.question
        judging.judge(verdict)
        assert (project.records[-1].tile, project.records[-1].verdict) == (judged.tile, verdict)
        assert judging.cursor.question != judged
    await until(lambda: not model.is_stale)
    learned = model.exportable
    assert learned.fits == train(project.records, Setup(), state.settings.training).fits

    state.undo()
    assert (judging.cursor.tile, judging.cursor.question.k) == (judged.tile, 3000)
    await until(lambda: not model.is_stale)
    assert model.exportable is None

    state.redo()
    await until(lambda: not model.is_stale)
    assert model.exportable.fits == learned.fits
    session.close()
    with Project(project.path) as reopened:
        assert [record.k for record in reopened.records] == [10, 100, 3000]


def test_a_session_asks_judges_undoes_and_learns_without_qt(tmp_path):
    run = subprocess.run([sys.executable, __file__, tmp_path], capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr, run.stdout) == (0, "", "Qt imported: False\n")


if __name__ == "__main__":
    asyncio.run(judge_undo_and_learn(Path(sys.argv[1])))
    print("Qt imported:", "PySide6" in sys.modules)
