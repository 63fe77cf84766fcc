"""How the encoding of a text file is given. Without one, a file is UTF-8."""

from __future__ import annotations

import codecs
import os
import pathlib
from dataclasses import dataclass
from typing import Callable, TypeVar

from ...errors import DataError
from .paths import AnyPath, path_of

Content = TypeVar("Content")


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


class EncodingError(DataError):
    """A file is not in the encoding that it is read in."""


def encoding_of(path: AnyPath) -> str:
    return path.encoding if isinstance(path, TextFile) else "utf-8"


def with_encoding(path: AnyPath, encoding: str | None) -> AnyPath:
    """Apply the option ``encoding`` of a class to one of its files. A :class:`TextFile` keeps its own."""
    if encoding is None or isinstance(path, TextFile):
        return path
    return TextFile(path, encoding)


def read_beside_text(read: Callable[[AnyPath], Content], path: AnyPath, text_encoding: str | None) -> Content:
    """Read the vocabulary or the tags of a text. If they are not UTF-8, they have the encoding given for the text."""
    try:
        return read(path)
    except EncodingError:
        if isinstance(path, TextFile) or text_encoding is None:
            raise
    return read(TextFile(path, text_encoding))


def codec_name(encoding: str) -> str:
    """Return the one name that Python has for all spellings of an encoding, and refuse an unknown one."""
    try:
        "".encode(encoding)  # This refuses the codecs that are not for text, such as "hex".
        return codecs.lookup(encoding).name
    except (LookupError, TypeError, ValueError):
        raise DataError(f"the encoding {encoding!r} is unknown; use one like 'utf-8' or 'latin-1'") from None


def decode(data: bytes | bytearray, path: AnyPath) -> str:
    """Turn the content of a file into text, without a BOM."""
    try:
        text = data.decode(encoding_of(path))
    except UnicodeError as error:
        raise wrong_encoding(path, data.count(b"\n", 0, getattr(error, "start", 0)) + 1) from error
    if "\0" in text:  # UTF-16 without a BOM is valid UTF-8, but full of these.
        raise wrong_encoding(path, text.count("\n", 0, text.index("\0")) + 1, has_nul=True)
    return text[1:] if text.startswith("\ufeff") else text


def wrong_encoding(path: AnyPath, line: int, has_nul: bool = False) -> EncodingError:
    name = path_of(path)
    nul = " or has a NUL character; remove that, or" if has_nul else ";"
    return EncodingError(
        f"{name}, line {line}: the text is not {encoding_of(path)}{nul} give the file's encoding, such as "
        f"'latin-1', 'iso-8859-2' or 'utf-16', with TextFile({name!r}, encoding) in place of its path"
    )
