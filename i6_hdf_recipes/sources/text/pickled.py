"""Reads a pickled vocabulary without unpickling it, since a pickle can run any code."""

from __future__ import annotations

import io
import itertools
import pickletools
import re
from typing import Any, Iterator

from ...errors import DataError
from ...support.files import AnyPath, decode, open_input, path_of, read_bytes

_START_OF_A_DICT = re.compile(rb"\x80[\x02-\x05][}c\x95]|\}q[\x00\x01]|\(dp\d\n|ccollections\nOrderedDict\n")
_OPERATIONS = {operation.code.encode("latin-1"): operation for operation in pickletools.opcodes}
_GIVES_A_VALUE = re.compile(r".*UNICODE8?|.*STRING|.*INT\d?|LONG\d?")
_BUILDS_A_DICT = re.compile(r"PROTO|FRAME|MARK|(EMPTY_)?DICT|SETITEMS?|MEMOIZE|.*PUT")
_BUILDS_AN_ORDERED_DICT = re.compile(r"(EMPTY_)?(LIST|TUPLE\d?)|APPENDS?|REDUCE")


def is_pickle(path: AnyPath) -> bool:
    """
    Say whether a file is named like a pickle, or starts like a pickled dict.

    :param path: plain or gzipped
    """
    if re.search(r"\.(pkl|pickle)(\.gz)?$", path_of(path)):
        return True
    with open_input(path) as file:
        return _START_OF_A_DICT.match(file.read(32)) is not None


def pickled_entries(path: AnyPath) -> list[tuple[Any, Any]]:
    """
    Return the items of a ``dict`` or ``OrderedDict`` that Python 2 or 3 has pickled.

    A pickle is a program for a stack machine. That of a flat dict pushes a key, a value, a key, a value and so on, and
    otherwise only builds containers. So it is enough to list what is pushed, and to refuse every other operation.

    :param path: Python 2's byte strings are decoded like a text file at this path
    """
    try:
        values = _pushed_values(bytes(read_bytes(path)))
    except DataError:
        raise
    except ValueError as error:
        raise DataError(
            f"{path_of(path)} is not a pickled plain dict from str to int ({error}); save the vocabulary as JSON"
        ) from error
    values = [decode(value, path) if isinstance(value, bytes) else value for value in values]
    return list(itertools.zip_longest(values[::2], values[1::2]))


def _pushed_values(data: bytes) -> list[Any]:
    values: list[Any] = []
    is_ordered = False
    for name, argument in _operations(data):
        if _GIVES_A_VALUE.fullmatch(name):
            if isinstance(argument, bytes) and b"\0" in argument:
                raise ValueError(f"the token {argument[:80]!r} holds a NUL")
            values.append(argument)
        elif name == "GLOBAL" and argument == "collections OrderedDict" and not values:
            is_ordered = True
        elif name == "STACK_GLOBAL" and values == ["collections", "OrderedDict"]:
            is_ordered, values = True, []
        elif not _BUILDS_A_DICT.fullmatch(name) and not (is_ordered and _BUILDS_AN_ORDERED_DICT.fullmatch(name)):
            raise ValueError(f"it has the operation {name}")
    return values


def _operations(data: bytes) -> Iterator[tuple[str, Any]]:
    """Yield the name and argument of each operation. ``pickletools.genops`` fails on Python 2's non-ASCII strings."""
    stream = io.BytesIO(data)
    while (code := stream.read(1)) != b".":
        if code not in _OPERATIONS:
            raise ValueError(f"it is cut short or corrupt at byte {stream.tell()}")
        operation = _OPERATIONS[code]
        if operation.name == "STRING":  # The argument is a line with Python 2's repr, such as 'f\xc3\xbcr'.
            yield operation.name, stream.readline().rstrip()[1:-1].decode("unicode_escape").encode("latin-1")
        elif operation.arg is None:
            yield operation.name, None
        elif operation.name.endswith("BINSTRING"):  # The reader has turned each byte into a character.
            yield operation.name, operation.arg.reader(stream).encode("latin-1")
        else:
            yield operation.name, operation.arg.reader(stream)
