"""Any number of archives and bundles as one table of segments."""

from __future__ import annotations

import itertools
import os
import re
import warnings
from typing import Callable, Dict, Iterable, Iterator, NamedTuple, Sequence, Tuple, TypeVar

from ...errors import DataError, DataWarning
from ...support.files import AnyPath, codec_name, existing, find_beside, held_in_memory, path_of, read_text
from ..index import Scan
from .archive import OWN_FILE, Entry, list_archive, read_entry, sign_of_loss

_T = TypeVar("_T")
_BYTES_PER_SEGMENT = 1024
"""Counted for each segment on top of its content, so that a batch of tiny entries ends too."""

Place = Tuple[str, Entry]
"""The file archive of a segment, or for a directory archive the segment's own file, and its entry."""
Places = Dict[str, Place]


class Segment(NamedTuple):
    """The content of one entry, with the file and the name that messages about it need."""

    file: str
    tag: str
    content: memoryview

    def decoded(self, decode: Callable[[memoryview], _T]) -> _T:
        try:
            return decode(self.content)
        except DataError as error:
            raise segment_error(self.file, self.tag, error) from None


def segment_error(file: str, tag: str, problem: object) -> DataError:
    return DataError(f"{file}, segment {tag!r}: {problem}")


def read_segments(places: Iterable[tuple[str, Place]], encoding: str) -> Iterator[Segment]:
    """Read segments, whose names the archives have in this encoding. Only one file is open at a time."""
    for path, group in itertools.groupby(places, key=lambda pair: pair[1][0]):
        with open(path, "rb", buffering=0) as file:
            for tag, (_, entry) in group:
                try:
                    content = read_entry(file.fileno(), tag.encode(encoding), entry)
                except DataError as error:
                    raise segment_error(path, tag, error) from None
                yield Segment(path, tag, content)


def batches(segments: Iterable[Segment], limit: int) -> Iterator[list[Segment]]:
    """Gather consecutive segments into lists. Each ends with the one that brings it to a number of bytes."""
    batch, size = [], 0
    for segment in segments:
        batch.append(segment)
        size += len(segment.content) + _BYTES_PER_SEGMENT
        if size >= limit:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def list_caches(caches: Sequence[AnyPath], encoding: str, scan: Scan) -> Places:
    """Read the tables of caches and bundles. A segment must not be in two of those that the user gave."""
    codec_name(encoding)
    places: Places = {}
    for cache in caches:
        own = _list_cache(cache, encoding, scan)
        if not places.keys().isdisjoint(own.keys()):
            tag = next(tag for tag in own if tag in places)
            first, second = places[tag][0], own[tag][0]
            if first == second:
                raise DataError(f"{first} is passed twice, maybe once through a bundle; pass it only once")
            raise DataError(
                f"segment {tag!r} is in both {first} and {second}; "
                "pass only one of them, or a bundle, in which the last member counts"
            )
        places.update(own)
    return places


def _list_cache(cache: AnyPath, encoding: str, scan: Scan) -> Places:
    """Within a bundle, the last member that has a segment supplies it, as in RASR."""
    places: Places = {}
    count = 0
    for archive in _archives_of(cache, scan, ()):
        entries = list_archive(archive, scan.notes)
        count += len(entries)
        for name, entry in entries.items():
            path = os.path.join(archive, os.fsdecode(name)) if entry[0] == OWN_FILE else archive
            places[_decode(name, encoding, archive)] = (path, entry)
        if sign := sign_of_loss(archive):
            _may_lack_segments(sign, scan)
    if replaced := count - len(places):
        scan.notes[f"{path_of(cache)}: segments replaced by those of a later member"] += replaced
        message = f"{path_of(cache)}: {replaced} segments are in several members."
        warnings.warn(f"{message} As in RASR, the last member counts", DataWarning, stacklevel=2)
    return places


def _archives_of(cache: AnyPath, scan: Scan, outer_bundles: tuple[str, ...]) -> Iterator[str]:
    """Yield the absolute path of an archive, or of each archive that a bundle lists, also through other bundles."""
    path = existing(scan.declare(cache))
    if not path.endswith((".bundle", ".bundle.gz")):
        yield os.path.abspath(path)
        return
    real_path = os.path.realpath(path)
    if real_path in outer_bundles:
        raise DataError(f"the bundle {path} lists itself; remove that line")
    with held_in_memory(path):
        # RASR splits a bundle at ASCII white space, and knows neither comments nor quotes.
        members = re.findall(r"\S+", read_text(cache), re.ASCII)
    if not members:
        _may_lack_segments(f"the bundle {path} lists no caches", scan)
    for member in members:
        yield from _archives_of(find_beside(member, path, cwd_first=True), scan, (*outer_bundles, real_path))


def _may_lack_segments(sign: str, scan: Scan) -> None:
    """A lost segment is noticed only if something else asks for it, so these caches must not decide the tags."""
    if scan.wanted is None:
        raise DataError(
            f"{sign}, and segments may be missing. Let RASR write it again, or say which segments are wanted: "
            "with the option segments, or with a complete source before this one"
        )
    warnings.warn(f"{sign}. Segments may be missing", DataWarning, stacklevel=2)


def _decode(name: bytes, encoding: str, archive: str) -> str:
    try:
        return name.decode(encoding)
    except UnicodeDecodeError:
        raise DataError(
            f"{archive}: the segment name {name!r} is not {encoding}; set the option encoding, e.g. to 'latin-1'"
        ) from None
