"""Running jobs on this machine's threads or on a Dask cluster.

Both yield each job's outcome as it comes, and None now and then, so that the caller can report and cancel.
"""

import logging
import queue
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from segstudio.core._support.errors import SegstudioError, import_extra
from segstudio.core._support.parallel import core_count
from segstudio.core._support.progress import Cancelled
from segstudio.core.batch.job import FileJob, JobResult, MemoryBudget, run_job

JobResults = Generator[tuple[FileJob, JobResult] | None, None, None]
_TICK = 0.1
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 120


def on_threads(jobs: list[FileJob], frames: dict[str, tuple[int, int]], memory: int | None) -> JobResults:
    """The kernels hold no GIL, so threads fill the cores. `frames` gets each stem's (done, total)."""
    budget, stopping = MemoryBudget(memory), threading.Event()

    def work(job: FileJob) -> tuple[FileJob, JobResult]:
        def progress(done: int, total: int) -> None:
            if stopping.is_set():
                raise Cancelled
            frames[job.stem] = done, total

        return job, run_job(job, progress, budget)

    pool = ThreadPoolExecutor(core_count(), thread_name_prefix="segstudio-batch")
    try:
        for future in _as_finished([pool.submit(work, job) for job in jobs]):
            yield future and future.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)


def on_cluster(jobs: list[FileJob], scheduler: str) -> JobResults:
    """The scheduler hands a lost worker's jobs to the others."""
    distributed = import_extra("distributed", "cluster", "Running on a Dask cluster")
    # The client would log a lost scheduler as a traceback.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise SegstudioError(f"No Dask scheduler answers at {scheduler}.") from error
    with closing(client):
        futures = dict(zip(client.map(run_job, jobs, pure=False), jobs, strict=True))
        idle = 0.0
        for future in _as_finished(list(futures)):
            idle = 0 if future else idle + _TICK
            if client.status != "running" or (future and future.cancelled()):
                raise SegstudioError(
                    f"The Dask scheduler at {scheduler} is gone: run the batch again to resume."
                )
            if idle > _WORKER_SECONDS:
                idle = 0
                if not client.nthreads():
                    raise SegstudioError(f"The Dask scheduler at {scheduler} has no workers.")
            yield future and (futures[future], _result(future, futures[future]))


def _result(future: Any, job: FileJob) -> JobResult:
    try:
        return future.result()
    except Exception as error:  # The job killed every worker that tried it, or they cannot load it.
        cause = (
            f"{type(error).__name__}: check the workers' memory, and that they have this version of segstudio"
        )
        return JobResult(failure=f"{job.path} failed on the cluster with {cause}.")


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
