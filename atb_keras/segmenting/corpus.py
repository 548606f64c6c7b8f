"""Run many jobs: in this process, in one process a core, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from dataclasses import replace

from atb_keras.errors import AtbError
from atb_keras.segmenting.jobs import Job, run_job
from atb_keras.segmenting.summary import Outcome
from atb_keras.segmenting.workers import MOST_PROCESSES, stop_if_asked, worker_pool

CONNECT_TIMEOUT_S = 10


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
    with worker_pool(processes) as pool:
        futures = {pool.submit(run_job, job, stop_if_asked): index for index, job in enumerate(jobs)}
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
