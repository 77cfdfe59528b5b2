import threading

import pytest

from benchmarks.driver import wait_until
from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import checkpoint
from segstudio.core.session.jobs import JobRunner
from segstudio.ui.services.loop import QtLoop


@pytest.fixture
def jobs(qapp):
    runner = JobRunner(QtLoop(qapp))
    yield runner
    runner.shutdown()


def test_only_the_latest_answer_arrives_and_on_the_gui_thread(jobs):
    gate, ran, answers = threading.Event(), [], []
    for number in range(5):
        jobs.submit(
            "channel",
            lambda _, number=number: gate.wait() and (ran.append(number) or number),
            lambda answer: answers.append((answer, threading.current_thread())),
        )
    gate.set()
    wait_until(lambda: jobs.is_idle)
    assert ran == [0, 4]
    assert answers == [(4, threading.main_thread())]


def test_cancelling_stops_the_work_at_its_next_report(jobs):
    gate, reached = threading.Event(), []
    jobs.submit(
        "long", lambda progress: gate.wait() and (progress(1, 2) or reached.append("end")), reached.append
    )
    jobs.cancel("long")
    gate.set()
    wait_until(lambda: jobs.is_idle)
    assert not reached


def test_a_refusal_is_reported(jobs):
    def refuse(_):
        raise SegstudioError("No.")

    messages = []
    jobs.failed.connect(messages.append)
    jobs.submit("refused", refuse)
    wait_until(lambda: jobs.is_idle)
    assert messages == ["No."]


def test_a_background_job_is_cancelled_at_a_checkpoint(jobs):
    started, gate, reached = threading.Event(), threading.Event(), []

    def work(_):
        started.set()
        gate.wait()
        checkpoint()
        reached.append("end")

    jobs.submit("slow", work, background=True)
    started.wait()
    jobs.cancel("slow")
    gate.set()
    wait_until(lambda: jobs.is_idle)
    assert not reached
