"""Reads a pickled vocabulary, with an unpickler that can run no code."""

from __future__ import annotations

import io
import pickle
import re
from collections import OrderedDict
from typing import Any

from ...errors import DataError
from ...support.files import AnyPath, decode, open_input, path_of, read_bytes

_START_OF_A_DICT = re.compile(rb"\x80[\x02-\x05][}c\x95]|\}q[\x00\x01]|\(dp\d\n|ccollections\nOrderedDict\n")


def is_pickle(path: AnyPath) -> bool:
    """Say whether a file is named like a pickle, or starts like a pickled dict."""
    if re.search(r"\.(pkl|pickle)(\.gz)?$", path_of(path)):
        return True
    with open_input(path) as file:
        return _START_OF_A_DICT.match(file.read(32)) is not None


class _DictUnpickler(pickle._Unpickler):  # The one in C takes gigabytes when a damaged byte names a far memo slot.
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("collections", "OrderedDict"):
            raise pickle.UnpicklingError(f"it needs {module}.{name}")
        return OrderedDict


def pickled_entries(path: AnyPath) -> list[tuple[Any, Any]]:
    """Return the items of a ``dict`` or ``OrderedDict``. Python 2's byte strings have the path's encoding."""
    data = read_bytes(path)
    try:
        items = dict.items(_DictUnpickler(io.BytesIO(data), encoding="bytes").load())
    except Exception as error:  # A damaged pickle raises all kinds.
        raise DataError(
            f"{path_of(path)} is not a pickled plain dict from str to int ({error!r:.200}); save the vocabulary as JSON"
        ) from error
    return [(decode(token, path) if isinstance(token, bytes) else token, number) for token, number in items]
