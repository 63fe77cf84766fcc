"""Finds and reads the corpus's WAV files in a folder or a zip archive, wherever the JSON says they were."""

from __future__ import annotations

import io
import os
import zipfile
from typing import Iterator, NamedTuple

import numpy as np

from ...errors import DataError, MissingFileError, require
from ...support.zip_members import ZIP_ERRORS, read_zip_member

MAX_MEMBER_BYTES = 2**30
_MIN_COMPONENTS = 3
"""A moved file keeps this much of its path, as in early/<split>/<id>_0.wav. Less would confuse early with tail."""


class WavFile(NamedTuple):
    """Says where one WAV file lies. It can be pickled, and read without the store that found it."""

    path: str
    """The absolute path of the file or of its zip archive. If it was not found, the path that the JSON has."""
    member: zipfile.ZipInfo | None = None
    fault: str | None = None
    """Set if the file was not found. That is an error only once it is read."""

    @property
    def name(self) -> str:
        return self.path if self.member is None else f"{self.member.filename} in {self.path}"

    def read(self, dtype: str) -> tuple[np.ndarray, int]:
        """Return the samples as (samples, channels), and the sample rate."""
        if self.fault:
            raise MissingFileError(self.fault)
        soundfile = require("soundfile", "audio")
        try:
            if self.member and max(self.member.file_size, self.member.compress_size) > MAX_MEMBER_BYTES:
                raise ValueError(f"it claims more than {MAX_MEMBER_BYTES} bytes")
            with open(self.path, "rb") as file:
                data = file.read() if self.member is None else read_zip_member(file, self.member)
            samples, sample_rate = soundfile.read(io.BytesIO(data), dtype=dtype, always_2d=True)
        except ZIP_ERRORS as error:
            raise DataError(f"cannot read {self.name} ({error}); restore the file") from error
        return samples, sample_rate


class AudioStore:
    """
    Finds the files of a corpus that may have been moved or zipped since its JSON was written.

    A *move* is a pair of an old and a new prefix. If the JSON has /old/sms_wsj/early/dev/a_0.wav and lies in /new
    itself, then ("/old/sms_wsj/", "/new/") finds /new/early/dev/a_0.wav. A move that has worked is tried first from
    then on, so only the first file of each prefix needs a search.
    """

    def __init__(self, json_path: str, corpus_root: str | None, zip_path: str | None, zip_prefix: str) -> None:
        self._zip_path = None if zip_path is None else os.path.abspath(zip_path)
        self._members: dict[str, zipfile.ZipInfo] = {}
        self._moves: list[tuple[str, str]] = []
        if zip_path is not None:
            self._members = _list_members(zip_path)
            self._roots = _roots_in_zip(list(self._members))
            self._moves.append((zip_prefix or "", ""))
            self._searched = f"not in {zip_path}; check zip_cache and zip_prefix"
        elif corpus_root:
            self._roots = [os.path.join(os.path.abspath(corpus_root), "")]
            self._searched = f"neither there nor in {corpus_root}; set corpus_root or zip_cache"
        else:
            places = os.path.abspath(json_path), os.path.realpath(json_path)
            self._roots = [os.path.join(os.path.dirname(place), "") for place in places]
            self._moves.append(("", ""))
            self._searched = f"neither there nor in the folder of {json_path}; set corpus_root or zip_cache"

    def find(self, path: str) -> WavFile:
        """Look for a file. If it is nowhere, the result's ``fault`` says so."""
        for old_prefix, new_prefix in self._candidates(path):
            if file := self._file_at(new_prefix + path[len(old_prefix) :]):
                if (old_prefix, new_prefix) not in self._moves:
                    self._moves.append((old_prefix, new_prefix))
                return file
        return WavFile(path, fault=f"{path} is {self._searched}")

    def _file_at(self, name: str) -> WavFile | None:
        if self._zip_path is None and os.path.isfile(name):
            return WavFile(os.path.abspath(name))
        if self._zip_path is not None and name in self._members:
            return WavFile(self._zip_path, self._members[name])
        return None

    def _candidates(self, path: str) -> Iterator[tuple[str, str]]:
        """Yield the moves that have worked, and then those that put each tail of the path under each root."""
        yield from (move for move in self._moves if path.startswith(move[0]))
        parts = path.split("/")
        for cut in range(max(len(parts) - _MIN_COMPONENTS, 0) + 1):
            for root in self._roots:
                yield "".join(part + "/" for part in parts[:cut]), root


def _list_members(path: str) -> dict[str, zipfile.ZipInfo]:
    try:
        with zipfile.ZipFile(path) as archive:
            return {member.filename: member for member in archive.infolist()}
    except ZIP_ERRORS as error:
        raise DataError(f"cannot open {path} as a zip archive ({error}); check the path or restore it") from error


def _roots_in_zip(names: list[str]) -> list[str]:
    """Return where the corpus may start: at the top, in a top folder, or in any folder above the first WAV file."""
    top_folders = {name[: name.find("/") + 1] for name in names}
    first = next((name for name in names if name.endswith(".wav")), "")
    above_first = {first[: end + 1] for end, character in enumerate(first) if character == "/"}
    return sorted({""} | top_folders | above_first)
