"""Runs numbered tasks in forked processes, which inherit the work and so need nothing pickled."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
import traceback
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Callable, Iterable, Iterator, NamedTuple, TypeVar

_Result = TypeVar("_Result")


class WorkerTracebackError(Exception):
    """Carries a traceback from another process as its message, to be shown as the cause of the error."""


class _Failure(NamedTuple):
    error: BaseException
    traceback: str


def run_in_processes(
    task: Callable[[int], _Result], numbers: Iterable[int], jobs: int
) -> Iterator[tuple[int, _Result]]:
    """
    Yield each number with its result as its task ends. The first error stops the other tasks and is raised here.

    :param task: takes a number, and returns something that can be pickled
    :param numbers: one for each task, in the order in which they start
    :param jobs: how many tasks run at a time
    """
    context = multiprocessing.get_context("fork")
    waiting = list(numbers)[::-1]
    running: dict[Any, tuple[int, BaseProcess]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                number = waiting.pop()
                receiver, sender = context.Pipe(duplex=False)
                started = context.Process(target=_work, args=(task, number, sender))
                started.start()
                sender.close()  # Now only the worker holds this end, so its death shows as the end of the pipe.
                running[receiver] = number, started
            for connection in wait(list(running)):
                number, process = running.pop(connection)
                yield number, _receive(connection, number, process)
    finally:
        for connection, (_, process) in running.items():
            process.kill()
            process.join()
            connection.close()


def _receive(connection: Any, number: int, process: BaseProcess) -> Any:
    """Return the result of a worker, or raise its error."""
    try:
        with connection:
            result = connection.recv()
    except EOFError:
        raise ChildProcessError(f"the process for shard {number} died; run it again, perhaps with fewer jobs") from None
    finally:
        process.join()
    if isinstance(result, _Failure):
        raise result.error from WorkerTracebackError(f"\n{result.traceback}")
    return result


def _work(task: Callable[[int], object], number: int, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles it.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        sender.send(task(number))
    except Exception as error:
        sender.send(_Failure(_portable(error), traceback.format_exc()))


def _portable(error: Exception) -> Exception:
    """Return the error, or a stand-in if it would not survive the pipe, as with a class defined in a function."""
    try:
        pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(repr(error))
    return error


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
