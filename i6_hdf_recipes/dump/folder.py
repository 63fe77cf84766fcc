"""The output folder of a dump outside Sisyphus: whose it is, and what is kept after a failure."""

from __future__ import annotations

__all__ = ["OutputFolder"]

import contextlib
import fcntl
import json
import os
import re
import shutil
import time

from ..errors import DataError
from ..hdf.shards import REPORT, UNFINISHED
from ..support.atomic import remove_leftovers, write_text
from .fingerprint import Fingerprint
from .report import EXCLUDED, SEGMENTS, SEQ_LENS

_OUTPUT = re.compile(rf"data\.hdf\.\d+|{SEGMENTS}(\.\d+)?|{EXCLUDED}|{re.escape(SEQ_LENS)}|{re.escape(REPORT)}")


class OutputFolder:
    """Holds the folder for one dump. Until the report is written, a hidden file says whose the shards are."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.workdir = os.path.join(path, ".i6-hdf-work")
        self._marker = os.path.join(path, UNFINISHED)

    def __enter__(self) -> OutputFolder:
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise DataError(f"{self.path} is a file; name a folder for the output")
        self._is_new = not os.path.exists(self.path)
        os.makedirs(self.path, exist_ok=True)
        self._descriptor = os.open(self.path, os.O_RDONLY)
        try:
            self._lock()
        except BaseException:
            os.close(self._descriptor)
            raise
        shutil.rmtree(self.workdir, ignore_errors=True)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            shutil.rmtree(self.workdir, ignore_errors=True)
            remove_leftovers(self.path)
            outputs = self._outputs()
            if not outputs or REPORT in outputs:
                with contextlib.suppress(FileNotFoundError):
                    os.remove(self._marker)
            if self._is_new and not os.listdir(self.path):
                os.rmdir(self.path)
        finally:
            os.close(self._descriptor)

    def claim(self, fingerprint: Fingerprint, force: bool) -> None:
        """Keep the shards of this same dump. Another dump's files are refused, or removed if forced."""
        outputs = self._outputs()
        for name in outputs:
            if os.path.realpath(os.path.join(self.path, name)) in fingerprint.files:
                raise DataError(f"{os.path.join(self.path, name)} is an input of this dump; write to another folder")
        if outputs and not force and self._owner() != str(fingerprint):
            raise DataError(
                f"{self.path} holds files from other inputs or options, such as {outputs[0]}; "
                "choose another folder, or replace them with --force (force=True)"
            )
        for name in sorted(outputs, key=lambda name: name != REPORT) if force else ():
            os.remove(os.path.join(self.path, name))
        write_text(self._marker, [json.dumps({"fingerprint": str(fingerprint)})])
        with contextlib.suppress(FileNotFoundError):  # A report stands only beside all of its shards.
            os.remove(os.path.join(self.path, REPORT))

    def _outputs(self) -> list[str]:
        return sorted(filter(_OUTPUT.fullmatch, os.listdir(self.path)))

    def _owner(self) -> str | None:
        for path in (self._marker, os.path.join(self.path, REPORT)):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError), open(path, encoding="utf-8") as file:
                return str(json.load(file)["fingerprint"])
        return None

    def _lock(self) -> None:
        for _ in range(20):  # The workers of a killed dump take a moment to end.
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                time.sleep(0.1)
            except OSError:  # a file system without locks
                return
        raise DataError(f"another dump is writing to {self.path}; wait for it, or choose another folder")
