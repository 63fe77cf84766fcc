"""Any number of archives and bundles as one table of segments."""

from __future__ import annotations

__all__ = ["CacheListing", "Caches", "Segment", "list_caches"]

import itertools
import os
import warnings
from dataclasses import dataclass
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError, DataWarning, MissingFileError
from ...support.files import codec_name, find_beside, read_text
from ...support.tags import pack_tags, unpack_tags
from .archive import list_archive, read_entry


class Segment(NamedTuple):
    archive: str
    tag: str
    content: memoryview

    def error(self, problem: object) -> DataError:
        return DataError(f"{self.archive}, segment {self.tag!r}: {problem}")


@dataclass(frozen=True)
class Caches:
    """Reads segments whose locations are known."""

    archives: list[str]
    encoding: str

    def read(self, tags: np.ndarray, locations: np.ndarray) -> Iterator[Segment]:
        """Opens only the archives that hold these segments, one at a time."""
        rows = zip(unpack_tags(tags), map(np.ndarray.tolist, locations))
        for number, group in itertools.groupby(rows, key=lambda row: row[1][0]):
            path = self.archives[number]
            descriptor = os.open(path, os.O_RDONLY)
            try:
                for tag, (_, offset, size, packed_size) in group:
                    try:
                        content = read_entry(path, descriptor, tag.encode(self.encoding), (offset, size, packed_size))
                    except DataError as error:
                        raise Segment(path, tag, memoryview(b"")).error(error) from None
                    yield Segment(path, tag, content)
            finally:
                os.close(descriptor)


class CacheListing(NamedTuple):
    caches: Caches
    tags: np.ndarray
    locations: np.ndarray
    """(segments, 4): the number of the archive, then the :data:`Entry`"""


def list_caches(paths: Sequence[str], encoding: str = "utf-8") -> CacheListing:
    """
    Read the tables of caches and bundles.

    Within a bundle the last member that has a segment supplies it, as in RASR. Between the given paths a segment
    must not repeat.
    """
    codec_name(encoding)
    archives: list[str] = []
    found: dict[str, tuple[int, ...]] = {}
    for path in paths:
        first_member, replaced = len(archives), 0
        for archive in _members(path, ()):
            for name, entry in list_archive(archive).items():
                tag = _decode(name, encoding, archive)
                if tag in found:
                    if found[tag][0] < first_member:
                        raise DataError(
                            f"segment {tag!r} is in both {archives[found[tag][0]]} and {archive}; "
                            "pass only one of them, or a bundle, in which the last member counts"
                        )
                    replaced += 1
                found[tag] = (len(archives), *entry)
            archives.append(archive)
        if replaced:
            message = f"{path}: {replaced} segments are in several members. As in RASR, the last member counts"
            warnings.warn(message, DataWarning, stacklevel=2)
    tags = pack_tags(found, ", ".join(paths))
    return CacheListing(Caches(archives, encoding), tags, np.array(list(found.values()), np.int64).reshape(-1, 4))


def _members(path: str, parents: tuple[str, ...]) -> Iterator[str]:
    if not os.path.exists(path):
        raise MissingFileError(f"{path} does not exist; check the path")
    if not path.endswith(".bundle"):
        yield os.path.abspath(path)
    elif os.path.realpath(path) in parents:
        raise DataError(f"the bundle {path} lists itself; remove that line")
    else:
        for member in read_text(path).split():
            yield from _members(find_beside(member, path, cwd_first=True), (*parents, os.path.realpath(path)))


def _decode(name: bytes, encoding: str, archive: str) -> str:
    try:
        return name.decode(encoding)
    except UnicodeDecodeError:
        raise DataError(
            f"{archive}: the segment name {name!r} is not {encoding}; set the option encoding, e.g. to 'latin-1'"
        ) from None
