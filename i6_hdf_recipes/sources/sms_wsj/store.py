"""Finds and reads the corpus's WAV files in a folder or a zip archive, wherever the JSON says they were."""

from __future__ import annotations

__all__ = ["AudioStore"]

import io
import os
import zipfile
import zlib
from typing import Iterator

import numpy as np

from ...errors import DataError, MissingFileError, require

MAX_MEMBER_BYTES = 2**30
_MIN_COMPONENTS = 3  # as in early/<split>/<id>_0.wav; fewer would confuse early with tail
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class AudioStore:
    def __init__(self, json_path: str, corpus_root: str | None, zip_path: str | None, zip_prefix: str) -> None:
        self._soundfile = require("soundfile", "audio")
        self._zip_path = zip_path
        self._archive: tuple[int, zipfile.ZipFile] | None = None
        if zip_path is None:
            beside = [os.path.dirname(os.path.abspath(json_path)), os.path.dirname(os.path.realpath(json_path))]
            self._roots = [
                os.path.join(root, "") for root in ([os.path.abspath(corpus_root)] if corpus_root else beside)
            ]
            self._moves = [] if corpus_root else [("", "")]
            place = corpus_root or f"the folder of {json_path}"
            self.where = f"neither there nor in {place}; set corpus_root or zip_cache"
        else:
            names = self._zip(zip_path).namelist()
            self._members = set(names)
            # The corpus's root is one of the top folders, or lies somewhere above the first WAV file.
            first = next((name for name in names if name.endswith(".wav")), "")
            above_first = {first[: end + 1] for end, character in enumerate(first) if character == "/"}
            self._roots = sorted({name[: name.find("/") + 1] for name in names} | above_first | {""})
            self._moves = [(zip_prefix or "", "")]
            self.where = f"not in {zip_path}; check zip_cache and zip_prefix"

    def find(self, path: str) -> str | None:
        """The file or zip member for a path in the JSON."""
        for move in self._candidates(path):
            name = move[1] + path[len(move[0]) :]
            if os.path.isfile(name) if self._zip_path is None else name in self._members:
                if move not in self._moves:
                    self._moves.append(move)
                return name
        return None

    def read(self, path: str, dtype: str) -> np.ndarray:
        """(samples, channels)"""
        name = self.find(path)
        if name is None:
            raise MissingFileError(f"{path} is {self.where}")
        try:
            if self._zip_path is None:
                with open(name, "rb") as file:
                    data = file.read()
            else:
                archive = self._zip(self._zip_path)
                if max(archive.getinfo(name).file_size, archive.getinfo(name).compress_size) > MAX_MEMBER_BYTES:
                    raise ValueError(f"it claims more than {MAX_MEMBER_BYTES} bytes")
                data = archive.read(name)
            return np.asarray(self._soundfile.read(io.BytesIO(data), dtype=dtype, always_2d=True)[0])
        except _DAMAGE as error:
            where = name if self._zip_path is None else f"{name} in {self._zip_path}"
            raise DataError(f"cannot read {where} ({error}); restore the file") from error

    def close(self) -> None:
        if self._archive:
            self._archive[1].close()
            self._archive = None

    def _candidates(self, path: str) -> Iterator[tuple[str, str]]:
        """Pairs of old and new prefix: those that have worked, then every tail of the path under every root."""
        yield from (move for move in self._moves if path.startswith(move[0]))
        parts = path.split("/")
        for cut in range(max(len(parts) - _MIN_COMPONENTS, 0) + 1):
            for root in self._roots:
                yield "".join(part + "/" for part in parts[:cut]), root

    def _zip(self, path: str) -> zipfile.ZipFile:
        if self._archive is None or self._archive[0] != os.getpid():  # A forked process must not share its position.
            try:
                self._archive = os.getpid(), zipfile.ZipFile(path)
            except _DAMAGE as error:
                raise DataError(
                    f"cannot open {path} as a zip archive ({error}); check the path or restore it"
                ) from error
        return self._archive[1]
