"""One process a core, for work on many recordings."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

# The most processes that Windows can wait on at once.
MOST_PROCESSES = 61

_stop: Any = None


def cores() -> int:
    """Return how many cores this process may use, which under SLURM is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def worker_pool(processes: int) -> Iterator[Executor]:
    """Yield worker processes. They leave Ctrl-C to this one, and hear of it through `stop_if_asked`."""
    context = multiprocessing.get_context("spawn")
    stop = context.RawValue("b", False)
    pool = ProcessPoolExecutor(processes, context, _start_worker, (stop,))
    try:
        yield pool
    finally:
        stop.value = True
        pool.shutdown(cancel_futures=True)


def stop_if_asked(share: float = 0) -> None:
    """In a worker, give up the job if the pool is closing. It takes the place of a progress function."""
    if _stop.value:
        raise KeyboardInterrupt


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
