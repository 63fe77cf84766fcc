"""Runs numbered tasks in forked processes, which inherit the work and so need nothing pickled."""

from __future__ import annotations

__all__ = ["run_in_processes"]

import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, Callable, Iterable, Iterator


def run_in_processes(task: Callable[[int], object], numbers: Iterable[int], jobs: int) -> Iterator[int]:
    """Yield each number as its task ends. The first error stops the other tasks and is raised here."""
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
                sender.close()
                running[receiver] = number, started
            for connection in wait(list(running)):
                yield _result(connection, *running.pop(connection))
    finally:
        for connection, (_, process) in running.items():
            process.kill()
            process.join()
            connection.close()


def _result(connection: Any, number: int, process: BaseProcess) -> int:
    with connection:
        try:
            error = connection.recv()
        except EOFError:
            error = ChildProcessError(f"the process for shard {number} died; run it again, perhaps with fewer jobs")
    process.join()
    if error is not None:
        raise error
    return number


def _work(task: Callable[[int], object], number: int, sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles it.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        task(number)
        sender.send(None)
    except Exception as error:
        sender.send(error)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
