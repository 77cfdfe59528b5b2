"""A process at low priority that runs one generator at a time, and ends when its parent does.

Both directions carry pickles, each after its length. The child leaves as soon as its input closes, which
every system sees to however the parent ends.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, Any, NamedTuple

from segstudio.core._support.errors import SegstudioError
from segstudio.core._support.progress import Cancelled, Progress
from segstudio.core.session.events import Loop

Work = Callable[[Progress], Iterable[Any]]


class Listener(NamedTuple):
    """`ended` gets a refusal's words, or none after the last result. `died` gets the cause."""

    result: Callable[[Any], None]
    ended: Callable[[str], None]
    died: Callable[[str], None]


class Child:
    """Use it on the thread of `loop`, where the listener is called. No call waits for the process."""

    def __init__(self, loop: Loop, listener: Listener, warm_up: Work) -> None:
        self.process: subprocess.Popen[bytes] | None = None
        self._loop, self._listener, self._warm_up, self._number = loop, listener, warm_up, 0
        self._sender = ThreadPoolExecutor(1, "segstudio-job-sender")

    def start(self) -> None:
        """Have the process ready for work to come."""
        if self.process is None:
            self.run(self._warm_up)
            self._number += 1  # Nobody listens to it.

    def run(self, work: Work) -> None:
        """It takes the place of earlier work, of which nothing more is heard. It must pickle."""
        if self.process is None:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", f"import {__name__} as child; child._serve()"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                creationflags=getattr(subprocess, "IDLE_PRIORITY_CLASS", 0),
            )
            self._receiver = threading.Thread(target=self._receive, args=[self.process], daemon=True)
            self._receiver.start()
        self._number += 1
        self._sender.submit(_send, self.process.stdin, (self._number, work)).add_done_callback(
            lambda sent: sent.exception() and self._loop.call_soon_threadsafe(sent.result)
        )

    def stop(self) -> None:
        """End the work, and keep the process."""
        if self.process:
            self.run(_nothing)
            self._number += 1

    def close(self) -> None:
        process, self.process = self.process, None
        if process:
            process.kill()
            self._receiver.join()
        self._sender.shutdown()

    def _receive(self, process: subprocess.Popen[bytes]) -> None:
        with suppress(OSError), process:
            for message in _messages(process.stdout):
                self._loop.call_soon_threadsafe(partial(self._hear, process, *pickle.loads(message)))
        if process is self.process:
            self._loop.call_soon_threadsafe(partial(self._bury, process))

    def _hear(self, process: subprocess.Popen[bytes], number: int, kind: str, value: object) -> None:
        if process is self.process and number == self._number:
            getattr(self._listener, kind)(value)

    def _bury(self, process: subprocess.Popen[bytes]) -> None:
        if process is self.process:
            self.process, code = None, process.wait()
            self._listener.died(f"signal {-code}" if code < 0 else f"exit code {code}")


def _nothing(_: Progress) -> tuple[()]:
    return ()


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    content = pickle.dumps(message)
    with suppress(OSError, ValueError):  # The other end has gone, which its reader will notice.
        pipe.write(len(content).to_bytes(8) + content)
        pipe.flush()


def _messages(pipe: IO[bytes] | None) -> Iterator[bytes]:
    assert pipe
    while (size := int.from_bytes(pipe.read(8))) and len(content := pipe.read(size)) == size:
        yield content


def _serve() -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C in a terminal is the parent's to answer.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not reach the pipe.
    orders: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        for message in _messages(sys.stdin.buffer):
            orders.put(message)
        os._exit(0)

    def progress(done: int, total: int) -> None:
        if not orders.empty():
            raise Cancelled

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            number, work = pickle.loads(orders.get())
            try:
                progress(0, 0)
                for result in work(progress):
                    _send(answers, (number, "result", result))
                _send(answers, (number, "ended", ""))
            except SegstudioError as error:
                _send(answers, (number, "ended", str(error)))
            except Cancelled:
                pass
    except Exception:
        traceback.print_exc()
        os._exit(1)  # An orderly exit would wait for the thread that holds the input.
