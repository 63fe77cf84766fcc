"""Finds the RETURNN that the user asks for, and runs one of our functions with it in a process of its own."""

from __future__ import annotations

import contextlib
import os
import pickle
import re
import shutil
import signal
import subprocess
import sys
import threading
import warnings
from collections import deque
from dataclasses import dataclass
from typing import IO, Any, Callable, Generator, Iterable, Iterator, cast

from ...errors import DataError, DataWarning, MissingFileError
from ...support.files import AnyPath, path_of
from . import process_pipe

_SCRIPT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "process_main.py")
_LINES_IN_AN_ERROR = 20
_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)
"""The second is what a shell script gives whose Python was killed."""
_SECONDS_TO_EXIT = 30
"""How long a process that has given its last message may take to clean up."""


class KilledError(DataError, subprocess.CalledProcessError):
    """RETURNN's process was killed. For this class and status, Sisyphus submits the task again with more memory."""

    returncode, cmd, output, stderr = 128 + signal.SIGKILL, "RETURNN", None, None
    __init__, __str__ = Exception.__init__, Exception.__str__


@dataclass(frozen=True)
class Returnn:
    root: str | None
    """The folder that holds ``rnn.py``, or None for the RETURNN that the Python imports by itself."""
    python: str | None
    """A Python or a script that starts one, or None for the Python of the calling process."""

    @property
    def is_importable_here(self) -> bool:
        """Whether a plain ``import returnn`` in the calling process gives this RETURNN."""
        return self.root is None and self.python is None


def find_returnn(returnn_root: AnyPath | None, returnn_python_exe: AnyPath | None) -> Returnn:
    """Fill in what the user has left open, as i6_core does. Call it in a task, not while the graph is built."""
    settings = sys.modules.get("sisyphus.global_settings")
    setup = getattr(settings, "BASE_DIR", os.getcwd())  # A task runs in its job's folder.
    if returnn_root is None:
        returnn_root = getattr(settings, "RETURNN_ROOT", None)
    if returnn_python_exe is None:
        returnn_python_exe = getattr(settings, "RETURNN_PYTHON_EXE", None)
    if returnn_root is None and os.path.isfile(os.path.join(setup, "recipe", "returnn", "rnn.py")):
        returnn_root = os.path.join("recipe", "returnn")

    root = python = None
    if returnn_root is not None:
        root = os.path.join(setup, path_of(returnn_root))
        if not os.path.isfile(os.path.join(root, "returnn", "__init__.py")):
            raise MissingFileError(f"{root} holds no RETURNN; as returnn_root, give the folder with rnn.py")
    if returnn_python_exe is not None:
        name = path_of(returnn_python_exe)
        python = shutil.which(os.path.join(setup, name)) or shutil.which(name)
        if python is None:
            raise MissingFileError(f"{name} is not an executable file; as returnn_python_exe, give a Python")
    return Returnn(root, python)


def run_with_returnn(
    returnn: Returnn,
    origin: str,
    function: Callable[..., Iterable[Any] | None],
    *arguments: Any,
    folder: str | None = None,
) -> Generator[Any, None, None]:
    """
    Call a top-level function in a new process in which ``import returnn`` gives that RETURNN, and yield what it yields
    or hands to ``process_child.send``.

    The values come through a pipe, so the process waits while the caller is busy. It runs in ``folder`` or else here,
    and its output goes to ``sys.stderr``. Its errors are raised here as :class:`DataError`, and its data warnings are
    repeated here. It ends, with all its workers, when the generator is closed or the caller is killed.
    """
    try:
        call = process_pipe.Message((function, arguments))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise DataError(
            f"{origin} has an option that cannot be handed to RETURNN's process ({error}); "
            "define functions and classes at the top level of an importable module"
        ) from error
    extra_path, package_folders = _user_folders(), _folders_of([*call.packages, "sisyphus"])
    # Our own Python may owe its RETURNN to an entry that a program has added to sys.path.
    search_path = [os.path.abspath(entry) for entry in sys.path] if returnn.python is None else None

    last_lines: deque[str] = deque(maxlen=_LINES_IN_AN_ERROR)
    with _started(returnn, folder, last_lines) as process:
        requests, answers = cast(IO[bytes], process.stdin), cast(IO[bytes], process.stdout)
        kind, content = "", None
        with contextlib.suppress(BrokenPipeError, EOFError):  # The process has died, which is reported below.
            process_pipe.skip_to_greeting(answers)
            process_pipe.Message((returnn.root, search_path, extra_path, package_folders)).write(requests)
            call.write(requests)
            while kind not in ("done", "refusal", "error"):
                kind, content = process_pipe.read_message(answers)
                if kind == "value":
                    yield content
                elif kind == "warning":
                    warnings.warn(content, DataWarning, stacklevel=2)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_SECONDS_TO_EXIT)
    if kind == "refusal":
        raise DataError(content)
    if kind == "error":
        raise DataError(f"{origin} failed in RETURNN's process: {content}")
    if kind != "done":
        raise (KilledError if process.returncode in _KILLED else DataError)(
            f"{origin} ended early: {returnn.python or sys.executable} {_describe_exit(process.returncode)}. "
            f"Its last output was:\n{''.join(last_lines)}"
        )


def _folders_of(packages: Iterable[str]) -> dict[str, str]:
    """Return the folder from which each of these top-level packages or modules was imported here."""
    folders = {}
    for name in packages:
        # A lazy module may do anything when it is asked for an attribute.
        attributes = getattr(sys.modules.get(name), "__dict__", {})
        if place := next(iter(attributes.get("__path__") or ()), None) or attributes.get("__file__"):
            folders[name] = os.path.dirname(os.path.abspath(place))
    return folders


def _user_folders() -> list[str]:
    """
    Return the folders outside this Python's installation from which it imports, as ``ReturnnConfigV2`` passes them on.

    The module of a user's function needs them for its own imports. Sisyphus finds ``recipe/`` without ``sys.path``.
    """
    imported = _folders_of(name for name in list(sys.modules) if "." not in name and not name.startswith("_"))
    folders = dict.fromkeys([*map(os.path.abspath, sys.path), *imported.values()])
    return [folder for folder in folders if not re.search(r"/lib(64)?/python\d", folder)]


@contextlib.contextmanager
def _started(returnn: Returnn, folder: str | None, last_lines: deque[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Start the process, and in the end kill whatever is left of it."""
    # Only the standard streams are sure to pass through a script that starts Python in a container. The session makes
    # the process and its workers a group of their own, which one signal ends.
    command = [returnn.python or sys.executable, _SCRIPT]
    pipe = subprocess.PIPE
    try:
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, start_new_session=True)
    except OSError as error:
        raise DataError(f"cannot start {command[0]}: {error.strerror}; check returnn_python_exe") from error
    relay = threading.Thread(target=_relay, args=(process.stderr, last_lines), daemon=True)
    relay.start()
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        for stream in (process.stdin, process.stdout):
            with contextlib.suppress(BrokenPipeError):
                cast(IO[bytes], stream).close()
        relay.join(5)  # A worker that has left the group may keep the pipe open.


def _relay(output: IO[bytes], last_lines: deque[str]) -> None:
    """Pass on what the process prints, and keep the end of it."""
    with output:
        for raw in output:
            last_lines.append(raw.decode(errors="replace"))
            with contextlib.suppress(OSError, ValueError):  # If we stopped reading, the process would block.
                sys.stderr.write(last_lines[-1])


def _describe_exit(status: int) -> str:
    if status in _KILLED:
        return "was killed, perhaps for lack of memory"
    if status < 0:
        return f"was stopped by signal {-status}"
    return f"exited with status {status}"
