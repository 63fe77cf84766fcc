"""Output files that appear whole or not at all."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import tempfile
import uuid
from typing import IO, Any, Iterable, Iterator

from ..errors import DataError

_COPY_BYTES = 2**20


class PendingFile:
    """A file that gets its name only on :meth:`commit`."""

    def __init__(self, path: str, scratch: str | None = None) -> None:
        """
        :param path: the final name
        :param scratch: a folder, usually on a local disk, to build the file in; by default that of ``path``.
            The file has no name, so a kill leaves nothing behind. Only beside ``path`` on a file system such as
            NFS, where it would have to be copied to get one, it has a hidden name.
        """
        self.path = os.path.abspath(path)
        folder, name = os.path.split(self.path)
        self.folder = scratch or folder
        self._hidden = os.path.join(folder, f".{name}.partial-{uuid.uuid4().hex[:8]}")
        self._is_nameless = True
        self.file = self._open(scratch)

    def commit(self) -> None:
        """Put the file in its place, in one step that outlasts a power failure."""
        if self._is_nameless:
            self._move_beside_target()
        self.file.close()
        replace_synced(self._hidden, self.path)

    def discard(self) -> None:
        """Remove what was written, unless it is committed."""
        with contextlib.suppress(OSError):
            self.file.close()
        with contextlib.suppress(FileNotFoundError):
            os.remove(self._hidden)

    def _open(self, scratch: str | None) -> IO[bytes]:
        # Only Linux has O_TMPFILE, and not on every file system.
        with contextlib.suppress(AttributeError, OSError):  # Unlike a TemporaryFile, this can be given a name later.
            return open(os.open(self.folder, os.O_TMPFILE | os.O_RDWR, 0o666), "r+b", buffering=0)
        if scratch:
            return tempfile.TemporaryFile(dir=scratch, buffering=0)
        self._is_nameless = False
        return open(self._hidden, "x+b", buffering=0)

    def _move_beside_target(self) -> None:
        source = self.file.fileno()
        try:
            # The unused src_dir_fd makes Python call linkat(), which alone follows the link in /proc.
            os.link(f"/proc/self/fd/{source}", self._hidden, src_dir_fd=source)
        except OSError:  # It lies on another file system.
            with open(self._hidden, "xb", buffering=0) as target:
                for start in range(0, os.fstat(source).st_size, _COPY_BYTES):
                    write_at(target.fileno(), os.pread(source, _COPY_BYTES, start), start)


def replace_synced(source: str, target: str) -> None:
    """Rename a file once its content is on the disk, and wait until its name is too."""
    _sync(source)
    os.replace(source, target)
    try:
        _sync(os.path.dirname(os.path.abspath(target)))
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EACCES):  # Not every folder can be synced.
            raise


def check_output_path(path: str) -> None:
    if os.path.isdir(path) or not os.path.isdir(os.path.dirname(os.path.abspath(path))):
        raise DataError(f"cannot write {path}; name a file in a folder that exists")


@contextlib.contextmanager
def explain_full_disk(path: str, scratch: str | None = None) -> Iterator[None]:
    """Add the place and the remedy to the error of a full disk or quota."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or error.__cause__:
            raise
        places = f"there and in {scratch}" if scratch else "there"
        message = f"{error.strerror}: cannot write {path}. Free some space {places}, then run it again"
        raise OSError(error.errno, message) from error


@contextlib.contextmanager
def open_whole(path: str) -> Iterator[IO[bytes]]:
    """Open a file for writing that appears only when the ``with`` block ends without an error."""
    pending = PendingFile(path)
    try:
        with explain_full_disk(path), open(pending.file.fileno(), "wb", closefd=False) as file:
            yield file
        with explain_full_disk(path):  # A network file system may notice it only now.
            pending.commit()
    finally:
        pending.discard()


def write_bytes(path: str, pieces: Iterable[bytes]) -> None:
    with open_whole(path) as file:
        file.writelines(pieces)


def write_text(path: str, pieces: Iterable[str]) -> None:
    write_bytes(path, map(str.encode, pieces))


def remove_leftovers(folder: str, name: str | None = None) -> None:
    pattern = f".{glob.escape(name) if name else '*'}.partial-*"
    for leftover in glob.glob(os.path.join(glob.escape(folder), pattern)):
        os.remove(leftover)


def write_at(descriptor: int, data: Any, offset: int) -> None:
    """Write all of a buffer, which one system call may not do."""
    view = memoryview(data)
    while view:
        written = os.pwrite(descriptor, view, offset)
        view, offset = view[written:], offset + written


def _sync(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
