"""Runs numbered tasks in forked processes, which inherit the work and so need none of it pickled."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from typing import Callable, Iterator, Sequence

_task: Callable[[int], str]
"""Is set in the workers only."""


def run_in_processes(task: Callable[[int], str], numbers: Sequence[int], jobs: int) -> Iterator[tuple[int, str]]:
    """Yield each number with its result as its task ends. The first error stops the other tasks and is raised here."""
    # The pool cannot stop a running task. So the workers watch a pipe, and end when this process closes it or dies.
    watched, held = os.pipe()
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("fork"), _start_worker, (task, watched, held))
    try:
        futures = {pool.submit(_work, number): number for number in numbers}
        for future in as_completed(futures):
            yield futures[future], future.result()
        pool.shutdown()  # Workers that end in peace flush what they have printed.
    except BrokenProcessPool:
        raise ChildProcessError("the process for a shard died; run it again, perhaps with fewer jobs") from None
    finally:
        os.close(held)
        pool.shutdown()
        os.close(watched)


def _start_worker(task: Callable[[int], str], watched: int, held: int) -> None:
    def watch() -> None:
        os.read(watched, 1)
        os._exit(1)

    global _task
    _task = task
    os.close(held)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles it.
    threading.Thread(target=watch, daemon=True).start()


def _work(number: int) -> str:
    try:
        return _task(number)
    except Exception as error:
        try:
            pickle.loads(pickle.dumps(error))
        except Exception:  # It would break the pool, as does a class whose constructor takes two arguments.
            raise RuntimeError(repr(error)) from error
        raise
