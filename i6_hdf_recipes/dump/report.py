"""The files that describe a finished dump: segment lists, sequence lengths and the report."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections import Counter
from typing import Any, Iterator, Mapping, Sequence

from ..errors import DataError, logger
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


def write_report(
    recipe: Recipe,
    folder: str,
    checksums: Mapping[int, str],
    planned: Mapping[str, Any],
    fingerprint: str | None = None,
) -> dict[str, Any]:
    """Check that the shards belong together, and write these files. The report comes last, and seals the folder."""
    remove_leftovers(folder)
    paths = [shard_path(folder, number) for number in range(recipe.num_shards)]
    for number, path in enumerate(paths):
        if shard_checksum(path) != checksums[number]:
            raise DataError(f"{path} was changed or removed after it was written; write this shard again")

    remarks, shards = Remarks(), []
    remarks.add(planned)
    streams: dict[str, Stream] = {}
    rows: Counter[str] = Counter()
    non_finite: Counter[str] = Counter()
    for number, shard in enumerate(_write_lists(folder, paths)):
        for name, stream in shard.streams.items():
            streams[name] = streams.get(name, stream).merged(stream)
            rows[name] += shard.total_length(name)
        non_finite.update({stream["name"]: stream["non_finite"] for stream in (shard.description or {})["streams"]})
        shards.append({"file": shard_path("", number), "num_sequences": len(shard), "checksum": checksums[number]})
        remarks.add(shard.notes)

    report: dict[str, Any] = {
        "num_sequences": sum(shard["num_sequences"] for shard in shards),
        "num_excluded": len(remarks.excluded),
        "layout": recipe.layout,
        "streams": {
            name: {**stream.describe(), "rows": rows[name], "non_finite": non_finite[name]}
            for name, stream in streams.items()
        },
        "same_length": recipe.equal_lengths(list(streams.values()), remarks.same_length),
        "shards": shards,
        **({"models": remarks.models} if remarks.models else {}),
        "counts": dict(remarks.counts),
        "warnings": remarks.warnings,
        "excluded": remarks.excluded,
    }
    if fingerprint is not None:
        report["fingerprint"] = fingerprint
    write_text(os.path.join(folder, EXCLUDED), (f"{tag}\n" for tag in report["excluded"]))
    write_text(os.path.join(folder, REPORT), [json.dumps(report, indent=2, ensure_ascii=False), "\n"])
    return report


def log_report(folder: str, report: Mapping[str, Any]) -> None:
    logger.info("%s holds %d sequences in %d shard(s)", folder, report["num_sequences"], len(report["shards"]))
    for reason, count in Counter(reason.split(":")[0] for reason in report["excluded"].values()).items():
        logger.warning("excluded %d sequence(s): %s", count, reason)
    for note, count in report["counts"].items():
        logger.warning("%s: %d", note, count)


def _write_lists(folder: str, paths: Sequence[str]) -> Iterator[HDFFile]:
    """
    Write the segment lists and the dict of lengths, and yield each shard while it is open.

    The shards are read piece by piece, since under Sisyphus this is a mini task with little memory.
    """
    segments_path, seq_lens_path = os.path.join(folder, SEGMENTS), os.path.join(folder, SEQ_LENS)
    with open_whole(segments_path) as segments, open_whole(seq_lens_path) as seq_lens:
        seq_lens.write(b"{\n")
        for number, path in enumerate(paths):
            # The plan has ruled repeats out.
            with HDFReader(path, allow_repeated_tags=True) as reader, open_whole(f"{segments_path}.{number}") as own:
                (shard,) = reader.files
                if number == 0:  # Shards that learn their streams may list them in different orders.
                    first, streams = shard, list(shard.streams.values())
                    measured = next((stream for stream in streams if stream.has_time_axis), streams[0])
                _check_agreement(first, shard)
                for packed, lengths in reader.pieces(measured.name):
                    tags = packed.tolist()
                    lines = b"\n".join(tags) + b"\n"
                    segments.write(lines)
                    own.write(lines)
                    seq_lens.write(_dict_entries(tags, lengths.tolist(), bool(_NEEDS_ESCAPES.search(lines))))
                yield shard
        seq_lens.write(b"}\n")


def _dict_entries(tags: list[bytes], lengths: list[int], needs_escapes: bool) -> bytes:
    if needs_escapes:
        return "".join(f"{tag.decode()!r}: {length},\n" for tag, length in zip(tags, lengths)).encode()
    # The usual tags need no decoding, and one format for all is twice as quick.
    return b"'%b': %d,\n" * len(tags) % tuple(itertools.chain.from_iterable(zip(tags, lengths)))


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
