"""Run many jobs: in this process, in one process a core, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from atb_keras.errors import AtbError
from atb_keras.segmenting.jobs import Job, run_job
from atb_keras.segmenting.summary import Outcome

CONNECT_TIMEOUT_S = 10
# The most processes that Windows can wait on at once.
MOST_PROCESSES = 61


def run_jobs(
    jobs: Sequence[Job], cores: int, scheduler: str | None, advance: Callable[[float], None]
) -> Iterator[Outcome]:
    """Yield each job's outcome as it ends. `advance` is told the share of all the work that is done."""
    processes = min(cores, len(jobs), MOST_PROCESSES)
    threads = 1 if scheduler else cores // processes
    jobs = [replace(job, segmenter=replace(job.segmenter, threads=threads)) for job in jobs]
    if processes == 1 and not scheduler:
        for number, job in enumerate(jobs):
            yield run_job(job, lambda share: advance((number + share) / len(jobs)))  # noqa: B023
        return
    outcomes = _on_cluster(jobs, scheduler) if scheduler else _on_this_machine(jobs, processes)
    for number, outcome in enumerate(outcomes, 1):
        advance(number / len(jobs))
        yield outcome


def _on_this_machine(jobs: Sequence[Job], processes: int) -> Iterator[Outcome]:
    lost = []
    with _pool(processes) as pool:
        futures = {pool.submit(_run_until_stopped, job): index for index, job in enumerate(jobs)}
        for future in as_completed(futures):
            if isinstance(future.exception(), BrokenExecutor):
                lost.append(futures[future])
            else:
                yield future.result()
    if not lost:
        return
    if len(jobs) == 1:
        yield jobs[0].failure(f"{jobs[0].recording.path}: its process died; check the file and the free memory")
        return
    # A worker that dies takes the pool with it. The jobs that were running go again one by one, to find its cause.
    again = [jobs[index] for index in sorted(lost)]
    for job in again[:processes]:
        yield from _on_this_machine([job], 1)
    if again[processes:]:
        yield from _on_this_machine(again[processes:], processes)


@contextmanager
def _pool(processes: int) -> Iterator[Executor]:
    """Yield worker processes that give up their jobs, leaving no file, when the `with` block ends early."""
    context = multiprocessing.get_context("spawn")
    stop = context.RawValue("b", False)
    pool = ProcessPoolExecutor(processes, context, _start_worker, (stop,))
    try:
        yield pool
    finally:
        stop.value = True
        pool.shutdown(cancel_futures=True)


_stop: Any = None


def _start_worker(stop: Any) -> None:
    global _stop
    _stop = stop
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    """End with the parent: a killed one would otherwise leave its workers waiting for ever."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)


def _run_until_stopped(job: Job) -> Outcome:
    def check(share: float) -> None:
        if _stop.value:
            raise KeyboardInterrupt

    check(0)
    return run_job(job, check)


def _on_cluster(jobs: Sequence[Job], scheduler: str) -> Iterator[Outcome]:
    try:
        from distributed import Client
    except ImportError as error:
        raise AtbError('--scheduler needs Dask; run `pip install ".[cluster]"` in the atb-keras folder') from error
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AtbError(f"{scheduler}: no Dask scheduler answers there; start one with `dask scheduler`") from error
    with client:
        executor = client.get_executor(pure=False)
        # Workers share the file system, but not the working directory.
        futures = {executor.submit(run_job, _anywhere(job)): job for job in jobs}
        for future in as_completed(futures):
            job = futures[future]
            if future.cancelled() or future.exception():
                yield job.failure(
                    f"{job.recording.path}: the cluster lost this job; see the workers' logs, and run again"
                )
            else:
                yield replace(future.result(), recording=job.recording)


def _anywhere(job: Job) -> Job:
    return replace(
        job, recording=replace(job.recording, path=job.recording.path.absolute()), output=job.output.absolute()
    )
