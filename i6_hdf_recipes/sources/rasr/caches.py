"""Any number of archives and bundles as one table of segments."""

from __future__ import annotations

import itertools
import operator
import os
import re
import warnings
from dataclasses import dataclass, field
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from ...errors import DataError, DataWarning, MissingFileError
from ...streams import Stream
from ...support.files import AnyPath, codec_name, find_beside, path_of, read_text
from ...support.tags import pack_tags, unpack_tags
from ..index import PER_SEQUENCE, Index, Scan, SequenceFiles
from .archive import OWN_FILE, Entry, list_archive, read_entry, sign_of_loss


class Segment(NamedTuple):
    """The content of one entry, with the file and the name that messages about it need."""

    file: str
    tag: str
    content: memoryview

    def error(self, problem: object) -> DataError:
        """
        Return an error that names this segment and its file.

        :param problem: what is wrong, and the remedy
        """
        return DataError(f"{self.file}, segment {self.tag!r}: {problem}")


@dataclass(frozen=True)
class CacheIndex(Index):
    """Says where each segment lies. A source on caches adds what it needs to decode them."""

    files: SequenceFiles = field(metadata=PER_SEQUENCE)
    """The file archive of each segment, or for a directory archive the segment's own file."""
    entries: np.ndarray = field(metadata=PER_SEQUENCE)
    """(segments, 3): the :data:`Entry` of each."""
    encoding: str
    """How the archives encode the segments' names."""

    def fields(self, streams: list[Stream]) -> dict[str, Any]:
        """
        Return the fields by name, as the first arguments for an index that has more.

        :param streams: the streams of that index
        """
        return {**vars(self), "streams": streams}

    def segments(self) -> Iterator[Segment]:
        """Read the segments in turn. Only one file is open at a time."""
        rows = zip(self.files, unpack_tags(self.tags), map(np.ndarray.tolist, self.entries))
        for path, group in itertools.groupby(rows, key=operator.itemgetter(0)):
            descriptor = os.open(path, os.O_RDONLY)
            try:
                for _, tag, entry in group:
                    try:
                        content = read_entry(descriptor, tag.encode(self.encoding), entry)
                    except DataError as error:
                        raise Segment(path, tag, memoryview(b"")).error(error) from None
                    yield Segment(path, tag, content)
            finally:
                os.close(descriptor)


def list_caches(caches: Sequence[AnyPath], encoding: str, scan: Scan) -> CacheIndex:
    """
    Read the tables of caches and bundles into an index that has no streams yet.

    Within a bundle, the last member that has a segment supplies it, as in RASR. Between the given caches, a segment
    must not repeat.

    :param caches: archives and bundles, as the user gave them
    :param encoding: of the segment names
    :param scan: takes the bundles and archives as inputs, and the counts of what is skipped or replaced
    """
    codec_name(encoding)
    archives: list[str] = []
    found: dict[str, tuple[int, Entry]] = {}  # For each tag, the number of its archive and its entry.
    for cache in caches:
        first_member, replaced = len(archives), 0
        for archive in _archives_of(cache, scan, ()):
            number = len(archives)
            archives.append(archive)
            for name, entry in list_archive(archive, scan.notes).items():
                tag = _decode(name, encoding, archive)
                if tag in found:
                    if found[tag][0] < first_member:
                        raise _repeat_error(tag, archives[found[tag][0]], archive)
                    replaced += 1
                found[tag] = (number, entry)
            if sign := sign_of_loss(archive):
                _may_lack_segments(sign, scan)
        if replaced:
            scan.notes[f"{path_of(cache)}: segments replaced by those of a later member"] += replaced
            message = f"{path_of(cache)}: {replaced} segments are in several members."
            warnings.warn(f"{message} As in RASR, the last member counts", DataWarning, stacklevel=2)

    origin = path_of(caches[0])
    if len(caches) > 1:
        origin += f" and {len(caches) - 1} more caches"
    tags = pack_tags(found, origin)
    entries = np.array([entry for _, entry in found.values()], np.int64).reshape(-1, 3)
    return CacheIndex(origin, [], tags, _files_of(found, archives, encoding), entries, encoding)


def _may_lack_segments(sign: str, scan: Scan) -> None:
    """A lost segment is noticed only if something else asks for it, so these caches must not decide the tags."""
    if scan.wanted is None:
        raise DataError(
            f"{sign}, and segments may be missing. Let RASR write it again, or say which segments are wanted: "
            "with the option segments, or with a complete source before this one"
        )
    warnings.warn(f"{sign}. Segments may be missing", DataWarning, stacklevel=2)


def _repeat_error(tag: str, first: str, second: str) -> DataError:
    """Return the error for a segment that two of the given caches have, in these archives."""
    if first == second:
        return DataError(f"{first} is passed twice, maybe once through a bundle; pass it only once")
    return DataError(
        f"segment {tag!r} is in both {first} and {second}; "
        "pass only one of them, or a bundle, in which the last member counts"
    )


def _archives_of(cache: AnyPath, scan: Scan, outer_bundles: tuple[str, ...]) -> Iterator[str]:
    """Yield the absolute path of an archive, or of each archive that a bundle lists, also through other bundles."""
    path = path_of(scan.declare(cache))
    if not os.path.exists(path):
        raise MissingFileError(f"{path} does not exist; check the path")
    if not path.endswith(".bundle"):
        yield os.path.abspath(path)
        return
    real_path = os.path.realpath(path)
    if real_path in outer_bundles:
        raise DataError(f"the bundle {path} lists itself; remove that line")
    # RASR splits a bundle at ASCII white space, and knows neither comments nor quotes.
    members = re.findall(r"\S+", read_text(cache), re.ASCII)
    if not members:
        _may_lack_segments(f"the bundle {path} lists no caches", scan)
    for member in members:
        yield from _archives_of(find_beside(member, path, cwd_first=True), scan, (*outer_bundles, real_path))


def _files_of(found: dict[str, tuple[int, Entry]], archives: list[str], encoding: str) -> SequenceFiles:
    file_numbers: dict[str, int] = {}
    numbers = []
    for tag, (archive, entry) in found.items():
        path = archives[archive]
        if entry[0] == OWN_FILE:
            path = os.path.join(path, os.fsdecode(tag.encode(encoding)))
        numbers.append(file_numbers.setdefault(path, len(file_numbers)))
    return SequenceFiles(file_numbers, numbers)


def _decode(name: bytes, encoding: str, archive: str) -> str:
    try:
        return name.decode(encoding)
    except UnicodeDecodeError:
        raise DataError(
            f"{archive}: the segment name {name!r} is not {encoding}; set the option encoding, e.g. to 'latin-1'"
        ) from None
