"""The sample rate that RASR notes beside each segment of audio, in an entry of XML named ``<segment>.attribs``."""

from __future__ import annotations

import functools
import os
import re
from typing import Iterable

from ...errors import DataError
from .archive import ATTRIBUTES, OWN_FILE, Entry, list_attributes, read_entry
from .caches import Place

_SAMPLE_RATE = re.compile(rb'name="sample-rate" value="([1-9]\d{0,8})(\.0*)?"')


def common_sample_rate(places: Iterable[tuple[str, Place]], encoding: str) -> int | None:
    """Return the sample rate of some segments, or None unless all state it. Refuse segments of different rates."""
    tables = functools.lru_cache(maxsize=None)(list_attributes)  # Each archive is listed once, and only for this call.
    examples: dict[int | None, str] = {}
    for tag, (path, (offset, _, _)) in places:
        name = tag.encode(encoding) + ATTRIBUTES
        if offset == OWN_FILE:  # In a directory archive, the attributes are a file beside the segment's.
            file = path + os.fsdecode(ATTRIBUTES)
            entry = (OWN_FILE, 0, 0) if os.path.isfile(file) else None
        else:
            file, entry = path, tables(path).get(name)
        rate = None if entry is None else _read_rate(file, name, entry)
        examples.setdefault(rate, f"segment {tag!r} of {path} has {rate} Hz")
    stated = [example for rate, example in examples.items() if rate is not None]
    if len(stated) > 1:
        raise DataError(f"the sample rates differ: {stated[0]}, but {stated[1]}; dump each rate separately")
    if None in examples:
        return None
    return next(iter(examples), None)


def _read_rate(path: str, name: bytes, entry: Entry) -> int | None:
    with open(path, "rb") as file:
        try:
            match = _SAMPLE_RATE.search(read_entry(file.fileno(), name, entry))
        except DataError:  # The samples do not depend on this entry, so its damage only leaves the rate unknown.
            return None
    return int(match[1]) if match else None
