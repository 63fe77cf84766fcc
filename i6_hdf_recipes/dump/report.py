"""The files that describe a finished dump: segment lists, sequence lengths and the report."""

from __future__ import annotations

import itertools
import json
import logging
import os
import re
from collections import Counter
from typing import Any, Mapping, Sequence

from ..errors import DataError
from ..hdf.read.agreement import check_same_labels, common_streams
from ..hdf.read.file import HDFFile
from ..hdf.read.handle import shard_checksum
from ..hdf.read.reader import HDFReader
from ..hdf.shards import EXCLUDED, REPORT, SEGMENTS, SEQ_LENS, shard_path
from ..streams import Stream
from ..support.atomic import open_whole, remove_leftovers, write_text
from .recipe import Recipe
from .remarks import Remarks

_NEEDS_ESCAPES = re.compile(rb"[^\n -&(-\[\]-~]")
"""Finds a quote, a backslash, or anything but printable ASCII, in lines."""

_logger = logging.getLogger("i6_hdf_recipes")


def write_report(
    recipe: Recipe,
    folder: str,
    checksums: Mapping[int, str],
    planned: Mapping[str, Any],
    fingerprint: str | None = None,
) -> dict[str, Any]:
    """
    Check that the shards belong together, and write these files from them. The report comes last, and seals the folder.
    """
    remove_leftovers(folder)
    paths = [shard_path(folder, number) for number in range(recipe.num_shards)]
    for number, path in enumerate(paths):
        if shard_checksum(path) != checksums[number]:
            raise DataError(f"{path} was changed or removed after it was written; write this shard again")
    totals = _Totals(planned)
    _write_lists(folder, paths, totals)
    report = totals.as_report(recipe, checksums)
    if fingerprint is not None:
        report["fingerprint"] = fingerprint
    write_text(os.path.join(folder, EXCLUDED), (f"{tag}\n" for tag in report["excluded"]))
    write_text(os.path.join(folder, REPORT), [json.dumps(report, indent=2, ensure_ascii=False), "\n"])
    return report


def log_report(folder: str, report: Mapping[str, Any]) -> None:
    """Log what a dump holds, and all that it has left out or changed."""
    _logger.info("%s holds %d sequences in %d shard(s)", folder, report["num_sequences"], len(report["shards"]))
    for reason, count in Counter(reason.split(":")[0] for reason in report["excluded"].values()).items():
        _logger.warning("excluded %d sequence(s): %s", count, reason)
    for note, count in report["counts"].items():
        _logger.warning("%s: %d", note, count)


class _Totals:
    """Adds up the shards of a dump, and refuses one that does not go with the first."""

    def __init__(self, planned: Mapping[str, Any]) -> None:
        self.streams: dict[str, Stream] = {}
        """In the order of the first shard."""
        self._first: HDFFile | None = None
        self._shard_sizes: list[int] = []
        self._rows: Counter[str] = Counter()
        self._non_finite: Counter[str] = Counter()
        self._remarks = Remarks()
        self._remarks.add(planned)

    def add(self, shard: HDFFile) -> None:
        """Count the next shard."""
        if self._first is None:
            self._first, self.streams = shard, dict(shard.streams)
        _check_agreement(self._first, shard)
        for name, stream in shard.streams.items():
            self.streams[name] = self.streams[name].merged(stream)
            self._rows[name] += shard.total_length(name)
        for described in (shard.description or {})["streams"]:
            self._non_finite[described["name"]] += described["non_finite"]
        self._shard_sizes.append(len(shard))
        self._remarks.add(shard.notes)

    def as_report(self, recipe: Recipe, checksums: Mapping[int, str]) -> dict[str, Any]:
        """Return the content of the report, once all shards are counted."""
        streams = {
            name: {**stream.describe(), "rows": self._rows[name], "non_finite": self._non_finite[name]}
            for name, stream in self.streams.items()
        }
        shards = [
            {"file": shard_path("", number), "num_sequences": size, "checksum": checksums[number]}
            for number, size in enumerate(self._shard_sizes)
        ]
        return {
            "num_sequences": sum(self._shard_sizes),
            "num_excluded": len(self._remarks.excluded),
            "layout": recipe.layout,
            "streams": streams,
            "same_length": recipe.equal_lengths(list(self.streams.values())),
            "shards": shards,
            **({"models": self._remarks.models} if self._remarks.models else {}),
            "counts": dict(self._remarks.counts),
            "warnings": self._remarks.warnings,
            "excluded": self._remarks.excluded,
        }


def _write_lists(folder: str, paths: Sequence[str], totals: _Totals) -> None:
    """
    Write the segment lists and the dict of lengths, and add each shard to the totals.

    The shards are read piece by piece, since under Sisyphus this is a mini task with little memory.
    """
    segments_path, seq_lens_path = os.path.join(folder, SEGMENTS), os.path.join(folder, SEQ_LENS)
    with open_whole(segments_path) as segments, open_whole(seq_lens_path) as seq_lens:
        seq_lens.write(b"{\n")
        for number, path in enumerate(paths):
            # The plan has ruled repeats out.
            with HDFReader(path, allow_repeated_tags=True) as reader, open_whole(f"{segments_path}.{number}") as own:
                totals.add(reader.files[0])
                for packed, lengths in reader.pieces(_name_for_lengths(list(totals.streams.values()))):
                    tags = packed.tolist()
                    lines = b"\n".join(tags) + b"\n"
                    segments.write(lines)
                    own.write(lines)
                    if _NEEDS_ESCAPES.search(lines):
                        seq_lens.write("".join(map(_dict_entry, tags, lengths.tolist())).encode())
                    else:  # The usual tags need no decoding, and one format for all is twice as quick.
                        items = itertools.chain.from_iterable(zip(tags, lengths.tolist()))
                        seq_lens.write(b"'%b': %d,\n" * len(tags) % tuple(items))
        seq_lens.write(b"}\n")


def _check_agreement(first: HDFFile, shard: HDFFile) -> None:
    """Refuse shards that a reader would not take together, or that have learned different dtypes for a stream."""
    for name in common_streams([first, shard], None):
        check_same_labels([first, shard], name)
    for name, column in shard.columns.items():
        if column.stream.dtype != first.columns[name].stream.dtype:
            raise DataError(
                f"the shards disagree: stream {name!r} is {first.columns[name].stream.dtype} in {first.path}, "
                f"but {column.stream.dtype} in {shard.path}; let the source give one dtype, or declare its streams"
            )


def _name_for_lengths(streams: Sequence[Stream]) -> str:
    """Return the name of the first stream with a time axis, or else of the first of all."""
    return next((stream for stream in streams if stream.has_time_axis), streams[0]).name


def _dict_entry(tag: bytes, length: int) -> str:
    return f"{tag.decode()!r}: {length},\n"
