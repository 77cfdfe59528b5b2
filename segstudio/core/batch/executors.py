"""Running jobs on this machine's threads or on a Dask cluster.

Both yield each job's outcome as it comes, and None now and then, so that the caller can report and cancel.
"""

import logging
import pickle
import queue
import threading
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from typing import Any

from segstudio.core._support.errors import SegstudioError, import_extra
from segstudio.core._support.parallel import core_count
from segstudio.core._support.progress import Cancelled
from segstudio.core.batch.job import FileJob, JobResult, MemoryBudget, run_job
from segstudio.core.batch.workshop import ClusterLost, Spread, on_this_machine
from segstudio.core.imaging.tiles import Rect

JobResults = Generator[tuple[FileJob, JobResult] | None, None, None]
_TICK = 0.1
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 120


def on_threads(
    jobs: list[FileJob],
    frames: dict[str, tuple[int, int]],
    memory: int | None,
    spread: Spread = on_this_machine,
) -> JobResults:
    """The kernels hold no GIL, so threads fill the cores. `frames` gets each stem's (done, total)."""
    budget, stopping = MemoryBudget(memory), threading.Event()

    def work(job: FileJob) -> tuple[FileJob, JobResult]:
        def progress(done: int, total: int) -> None:
            if stopping.is_set():
                raise Cancelled
            frames[job.stem] = done, total

        return job, run_job(job, progress, budget, spread)

    pool = ThreadPoolExecutor(core_count(), thread_name_prefix="segstudio-batch")
    try:
        for future in _as_finished([pool.submit(work, job) for job in jobs]):
            yield future and future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def on_cluster(
    jobs: list[FileJob], frames: dict[str, tuple[int, int]], memory: int | None, scheduler: str
) -> JobResults:
    """The scheduler hands a lost worker's jobs to the others.

    Workers hand large files back. Those are then led from here, and their blocks are the workers' jobs.
    """
    distributed = import_extra("distributed", "cluster", "Running on a Dask cluster")
    # The client would log a lost scheduler as a traceback.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise SegstudioError(f"No Dask scheduler answers at {scheduler}.") from error
    with closing(client):
        futures, large = dict(zip(client.map(run_job, jobs, spread=None, pure=False), jobs, strict=True)), []
        for future in _watched(client, scheduler, list(futures)):
            if future is None:
                yield None
            elif (result := _result(future, futures[future])) == JobResult():
                large.append(futures[future])
            else:
                yield futures[future], result
        yield from on_threads(large, frames, memory, partial(_spread, client, scheduler))


def _spread(
    client: Any,
    scheduler: str,
    task: Callable[[Rect], None],
    rects: list[Rect],
    report: Callable[[int], None],
) -> None:
    if client.status != "running":
        raise _gone(scheduler)
    # Sent once for all blocks, and as a task, so that the scheduler can make it again if its worker dies.
    shared = client.submit(pickle.loads, pickle.dumps(task), pure=False)
    futures, done = client.map(_call, rects, task=shared, pure=False), 0
    for future in _watched(client, scheduler, futures):
        if future:
            try:
                future.result()
            except (SegstudioError, OSError):
                raise
            except Exception as error:
                raise ClusterLost(f"A block {_failed_with(error)}") from error
            done += 1
        report(done)


def _call(rect: Rect, task: Callable[[Rect], None]) -> None:
    task(rect)


def _watched(client: Any, scheduler: str, futures: list[Any]) -> Generator[Any, None, None]:
    """As `_as_finished`, for as long as the cluster is there."""
    idle = 0.0
    for future in _as_finished(futures):
        idle = 0 if future else idle + _TICK
        if client.status != "running" or (future and future.cancelled()):
            raise _gone(scheduler)
        if idle > _WORKER_SECONDS:
            idle = 0
            if not client.nthreads():
                raise ClusterLost(f"The Dask scheduler at {scheduler} has no workers.")
        yield future


def _gone(scheduler: str) -> ClusterLost:
    return ClusterLost(f"The Dask scheduler at {scheduler} is gone: run the batch again to resume.")


def _result(future: Any, job: FileJob) -> JobResult:
    try:
        return future.result()
    except Exception as error:
        return JobResult(failure=f"{job.path} {_failed_with(error)}")


def _failed_with(error: Exception) -> str:
    """The work killed every worker that tried it, or they cannot load it."""
    advice = "check the workers' memory, and that they have this version of segstudio"
    return f"failed on the cluster with {type(error).__name__}: {advice}."


def _as_finished(futures: list[Any]) -> Generator[Any, None, None]:
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    for future in futures:
        future.add_done_callback(finished.put)
    left = len(futures)
    while left:
        try:
            future = finished.get(timeout=_TICK)
            left -= 1
        except queue.Empty:
            future = None
        yield future
