"""What happens in RETURNN's process: it takes one call from its parent, and sends back the results."""

from __future__ import annotations

import contextlib
import fcntl
import importlib.util
import os
import signal
import sys
import threading
import traceback
import warnings
from typing import IO, Any

from ...errors import DataError, DataWarning, MissingDependencyError
from ...support.bootstrap import IMPORT_FOLDER
from .process_pipe import GREETING, Message, read_message

_PIPE_BYTES = 2**20
_F_SETPIPE_SZ = 1031  # Linux's number for it; Python has the name only since 3.10.

_answers: IO[bytes] | None = None
"""The pipe to the parent. It is None in any other process, such as a worker of this one."""
_sending = threading.RLock()


def send(value: object) -> None:
    """Have ``run_with_returnn`` yield a value in the parent. Its arrays may be reused once this returns."""
    _send("value", value)


def serve(requests: IO[bytes], answers: IO[bytes]) -> int:
    """Do the call that the parent asks for, and return the exit status."""
    global _answers
    _answers = answers
    os.register_at_fork(after_in_child=_leave_pipe)
    with contextlib.suppress(OSError):  # A larger pipe lets both processes work for longer at a time.
        fcntl.fcntl(answers.fileno(), _F_SETPIPE_SZ, _PIPE_BYTES)
    answers.write(GREETING)
    answers.flush()
    _forward_data_warnings()
    try:
        _set_search_path(*read_message(requests))
        function, arguments = read_message(requests)
        threading.Thread(target=_end_with_parent, args=(requests.fileno(),), daemon=True).start()
        results = function(*arguments)
        if results is not None:
            for value in results:
                send(value)
    except (DataError, MissingDependencyError) as error:
        _send("refusal", str(error))
        return 1
    except Exception as error:  # RETURNN and the user's model raise all kinds.
        _send("error", f"{type(error).__name__}: {error}\n\n{traceback.format_exc()}")
        return 1
    _send("done", None)
    return 0


def _send(kind: str, content: object) -> None:
    if _answers is None:
        raise RuntimeError("only the process that run_with_returnn has started can send")
    with _sending:
        Message((kind, content)).write(_answers)


def _set_search_path(
    root: str | None, search_path: list[str] | None, extra_path: list[str], package_folders: dict[str, str]
) -> None:
    """Make the wanted RETURNN importable, and the packages that the call's functions and classes come from."""
    if search_path is not None:
        sys.path[:] = [IMPORT_FOLDER, *search_path]
    if root is not None:
        sys.path.insert(0, root)
    if importlib.util.find_spec("returnn") is None:
        raise DataError(
            f"{sys.executable} cannot import RETURNN. Give a clone of it as returnn_root, or install it: "
            'it comes with pip install ".[returnn]" in a clone of i6_hdf_recipes'
        )
    sys.path += [folder for folder in extra_path if folder not in sys.path]
    # These may lie in the parent's site-packages, among extensions for another Python, so they are a last resort.
    for package, folder in package_folders.items():
        if importlib.util.find_spec(package) is None:
            sys.path.append(folder)


def _forward_data_warnings() -> None:
    show_others = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *where: Any, **options: Any) -> None:
        if issubclass(category, DataWarning) and _answers is not None:
            _send("warning", str(message))
        else:
            show_others(message, category, *where, **options)

    warnings.showwarning = show


def _end_with_parent(requests: int) -> None:
    """The parent sends nothing more, so the read returns only when the parent is gone, however it was killed."""
    os.read(requests, 1)
    os.killpg(0, signal.SIGKILL)


def _leave_pipe() -> None:
    """In a forked worker, let go of the pipe. The parent notices a crash only once nobody holds that open."""
    global _answers
    if _answers is not None:
        with open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), _answers.fileno(), inheritable=False)
        _answers = None
