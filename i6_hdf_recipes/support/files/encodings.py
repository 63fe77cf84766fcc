"""How the encoding of a text file is given, and how it is guessed if it is not."""

from __future__ import annotations

import codecs
import contextlib
import os
import pathlib
import warnings
from dataclasses import dataclass

from ...errors import DataError, DataWarning
from .paths import AnyPath, path_of


@dataclass(frozen=True)
class TextFile:
    """
    A text file with its encoding, such as ``TextFile("vocab.txt", "iso-8859-2")``. It goes wherever a path does.

    :param path: a string, a ``pathlib.Path`` or a Sisyphus path, which stays a dependency of the job
    :param encoding: any that Python knows; its spellings hash alike
    """

    path: AnyPath
    encoding: str

    def __post_init__(self) -> None:
        if isinstance(self.path, TextFile) or not isinstance(self.path, (str, os.PathLike)):
            raise DataError(f"TextFile takes the path of one file, got {self.path!r}; wrap each file once")
        # Both fields get one spelling, since Sisyphus hashes this object by its class name and its fields.
        if isinstance(self.path, pathlib.PurePath):
            object.__setattr__(self, "path", str(self.path))
        object.__setattr__(self, "encoding", codec_name(self.encoding))

    def __fspath__(self) -> str:
        return path_of(self.path)

    def __str__(self) -> str:
        return path_of(self.path)


class _TextFileUnlessUtf8(TextFile):
    """A file whose encoding takes the place of Latin-1 in the guess."""


def with_encoding(path: AnyPath, encoding: str | None) -> AnyPath:
    """
    Apply the option ``encoding`` of a class to one of its files.

    :param path: a :class:`TextFile` keeps its own encoding
    :param encoding: None leaves it to the guess
    """
    if encoding is None or isinstance(path, TextFile):
        return path
    return TextFile(path, encoding)


def with_fallback(path: AnyPath, encoding: str | None) -> AnyPath:
    """
    Have a small file read in the encoding of the text that it belongs to, unless it is UTF-8 or has a BOM.

    :param path: a :class:`TextFile` keeps its own encoding
    :param encoding: of the text. One of the UTF family changes nothing, since the guess finds those by itself.
    """
    if encoding is None or isinstance(path, TextFile) or codec_name(encoding).startswith("utf"):
        return path
    return _TextFileUnlessUtf8(path, encoding)


def codec_name(encoding: str) -> str:
    """
    Return the one name that Python has for all spellings of an encoding, and refuse an unknown one.

    :param encoding: such as "UTF8" or "latin-1"
    """
    try:
        "".encode(encoding)  # This refuses the codecs that are not for text, such as "hex".
        return codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise DataError(f"the encoding {encoding!r} is unknown; use one like 'utf-8' or 'latin-1'") from None


def decode(data: bytes | bytearray, path: AnyPath) -> str:
    """
    Turn the content of a file into text, without a BOM.

    :param data: the whole content
    :param path: a :class:`TextFile` is read in its encoding. Any other is UTF-8, UTF-16 with a BOM, or else Latin-1.
    """
    if isinstance(path, TextFile) and not isinstance(path, _TextFileUnlessUtf8):
        return _decode_as_given(data, path)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        with contextlib.suppress(UnicodeDecodeError):
            return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
    if isinstance(path, TextFile):
        return _decode_as_given(data, path)
    name = path_of(path)
    remedy = (
        f"save the file as UTF-8, or give its encoding: with an encoding option, or as in TextFile({name!r}, "
        "encoding='iso-8859-2')"
    )
    if not data.decode("utf-8", "ignore").isascii():
        raise DataError(f"{name}, line {line}: not UTF-8, unlike other lines, which may be so by chance; {remedy}")
    warnings.warn(
        f"{name}, line {line}: not UTF-8, so the file is read as Latin-1; {remedy}", DataWarning, stacklevel=2
    )
    return data.decode("latin-1")


def _decode_as_given(data: bytes | bytearray, file: TextFile) -> str:
    try:
        text = data.decode(file.encoding)
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise DataError(f"{file}, line {line}: the text is not {file.encoding}; give the encoding it has") from error
    if text.startswith("\ufeff"):
        return text[1:]
    return text
