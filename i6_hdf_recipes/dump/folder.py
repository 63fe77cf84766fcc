"""The output folder of a dump outside Sisyphus: whose it is, and how one dump takes the place of another."""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import re
import shutil
import time
from typing import Iterable, Mapping

from ..errors import DataError
from ..hdf.shards import (
    EXCLUDED,
    REPORT,
    SEGMENTS,
    SEQ_LENS,
    UNFINISHED,
    output_names,
    read_report,
    reported_checksums,
)
from ..support.atomic import explain_full_disk, remove_leftovers, replace_synced, write_text

_OUTPUT = re.compile(rf"data\.hdf\.\d+|{SEGMENTS}(\.\d+)?|{EXCLUDED}|{re.escape(SEQ_LENS)}|{re.escape(REPORT)}")


class OutputFolder:
    """
    Holds a folder for one dump, within a ``with`` block.

    Until the report is written, a hidden marker stands in for it. Its first line has the dump's fingerprint, and each
    further line the number and checksum of a finished shard.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.workdir = os.path.join(path, ".i6-hdf-work")
        """For the sources' temporary files."""
        self.staging = os.path.join(path, ".i6-hdf-new")
        """For shards that must not yet replace those of an earlier dump."""
        self._marker = os.path.join(path, UNFINISHED)

    def __enter__(self) -> OutputFolder:
        if os.path.exists(self.path) and not os.path.isdir(self.path):
            raise DataError(f"{self.path} is a file; name a folder for the output")
        self._is_new = not os.path.exists(self.path)
        os.makedirs(self.path, exist_ok=True)
        self._descriptor = os.open(self.path, os.O_RDONLY)
        try:
            self._lock()
            self.adopt_staged_dump()  # An earlier run may have been killed in the middle of that.
        except BaseException:
            os.close(self._descriptor)
            raise
        self._remove_temporary_folders()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._remove_temporary_folders()
            remove_leftovers(self.path)
            outputs = self.outputs()
            if REPORT in outputs or not (outputs or os.path.exists(self.staging)):
                self._remove(UNFINISHED)
            if self._is_new and not os.listdir(self.path):
                os.rmdir(self.path)
        finally:
            os.close(self._descriptor)

    def outputs(self) -> list[str]:
        """Return the names of the files in the folder that a dump would write. Other files are never touched."""
        return sorted(filter(_OUTPUT.fullmatch, os.listdir(self.path)))

    def check_holds_no_input(self, inputs: Iterable[str]) -> None:
        """Refuse to write here if that would replace a file that the dump reads."""
        outputs = {os.path.realpath(os.path.join(self.path, name)): name for name in self.outputs()}
        if not outputs:
            return
        for path in inputs:
            if name := outputs.get(os.path.realpath(path)):
                raise DataError(f"{os.path.join(self.path, name)} is an input of this dump; write to another folder")

    def owner(self) -> tuple[str | None, dict[int, str]]:
        """Return the fingerprint of the dump whose files lie here, if it is known, and the checksums of its shards."""
        if report := read_report(self.path):
            return report.get("fingerprint"), reported_checksums(report)
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError), open(
            self._marker, encoding="utf-8"
        ) as file:
            fingerprint = str(json.loads(file.readline())["fingerprint"])
            # A kill can cut the last line short.
            return fingerprint, dict(json.loads(line) for line in file if line.endswith("\n"))
        return None, {}

    def claim(self, fingerprint: str, checksums: Mapping[int, str]) -> None:
        lines = [{"fingerprint": fingerprint}, *checksums.items()]
        write_text(self._marker, [json.dumps(line) + "\n" for line in lines])

    def record(self, number: int, checksum: str) -> None:
        with explain_full_disk(self._marker), open(self._marker, "a", encoding="utf-8") as file:
            file.write(json.dumps([number, checksum]) + "\n")

    def adopt_staged_dump(self) -> None:
        """
        If the staging folder holds a whole dump, put it in the place of the folder's files.

        Its report moves last. So after a kill at any step the folder counts as unfinished, the staging folder still
        counts as whole, and calling this again completes the move.
        """
        report = read_report(self.staging)
        if report is None:
            return
        self.claim(report["fingerprint"], reported_checksums(report))
        self._remove(REPORT)
        names = output_names(len(report["shards"]))
        for name in set(self.outputs()) - set(names):
            self._remove(name)
        for name in names:
            if os.path.exists(os.path.join(self.staging, name)):
                replace_synced(os.path.join(self.staging, name), os.path.join(self.path, name))

    def _remove(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.remove(os.path.join(self.path, name))

    def _remove_temporary_folders(self) -> None:
        shutil.rmtree(self.workdir, ignore_errors=True)
        if read_report(self.staging) is None:  # With a report, it holds the only copy of a whole dump.
            shutil.rmtree(self.staging, ignore_errors=True)

    def _lock(self) -> None:
        for _ in range(20):  # The workers of a killed dump take a moment to end.
            try:
                fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return
            except BlockingIOError:
                time.sleep(0.1)
            except OSError:  # This file system has no locks.
                return
        raise DataError(f"another dump is writing to {self.path}; wait for it, or choose another folder")
