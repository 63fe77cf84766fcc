"""The files that describe a finished dump: segment lists, sequence lengths and the report."""

from __future__ import annotations

__all__ = ["log_report", "write_report"]

import json
import logging
import os
import re
from collections import Counter
from typing import Any, Iterator, Mapping

import numpy as np

from ..errors import DataError
from ..hdf.read.reader import HDFReader
from ..hdf.shards import EXCLUDED, REPORT, SEGMENTS, SEQ_LENS, shard_checksum, shard_path
from ..streams import Stream
from ..support.atomic import remove_leftovers, write_bytes, write_text
from .recipe import Recipe
from .remarks import Remarks

_BATCH = 2**14
_NEEDS_ESCAPES = re.compile(rb"[^ -&(-\[\]-~]")
"""Finds a quote, a backslash, or anything but printable ASCII."""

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

    :param recipe: the sources and options
    :param folder: holds all shards
    :param checksums: by number, what each shard had when it was written
    :param planned: the remarks of the plan, as :meth:`Remarks.as_json` gave them
    :param fingerprint: of a dump outside Sisyphus
    """
    remove_leftovers(folder)
    paths = [shard_path(folder, number) for number in range(recipe.num_shards)]
    for number, path in enumerate(paths):
        if shard_checksum(path) != checksums[number]:
            raise DataError(f"{path} was changed or removed after it was written; write this shard again")
    with HDFReader(paths, allow_repeated_tags=True) as reader:  # The plan has ruled repeats out.
        _check_same_dtypes(reader)
        for number, file in enumerate(reader.files):
            write_bytes(os.path.join(folder, f"{SEGMENTS}.{number}"), _tag_lines(file.tags))
        write_bytes(os.path.join(folder, SEGMENTS), _tag_lines(reader.packed_tags))
        write_bytes(os.path.join(folder, SEQ_LENS), _seq_lens(reader))
        report = _describe(recipe, reader, checksums, planned)
    if fingerprint is not None:
        report["fingerprint"] = fingerprint
    write_text(os.path.join(folder, EXCLUDED), (f"{tag}\n" for tag in report["excluded"]))
    write_text(os.path.join(folder, REPORT), [json.dumps(report, indent=2, ensure_ascii=False), "\n"])
    return report


def log_report(folder: str, report: Mapping[str, Any]) -> None:
    """
    Log what a dump holds, and all that it has left out or changed.

    :param folder: of the dump
    :param report: from :func:`write_report`
    """
    _logger.info("%s holds %d sequences in %d shard(s)", folder, report["num_sequences"], len(report["shards"]))
    for reason, count in Counter(reason.split(":")[0] for reason in report["excluded"].values()).items():
        _logger.warning("excluded %d sequence(s): %s", count, reason)
    for note, count in report["counts"].items():
        _logger.warning("%s: %d", note, count)


def _check_same_dtypes(reader: HDFReader) -> None:
    """Refuse shards that have learned different dtypes for a stream. The reader has checked all else."""
    first = reader.files[0]
    for file in reader.files[1:]:
        for name, column in file.columns.items():
            if column.stream.dtype != first.columns[name].stream.dtype:
                raise DataError(
                    f"the shards disagree: stream {name!r} is {first.columns[name].stream.dtype} in {first.path}, "
                    f"but {column.stream.dtype} in {file.path}; let the source give one dtype, or declare its streams"
                )


def _describe(
    recipe: Recipe, reader: HDFReader, checksums: Mapping[int, str], planned: Mapping[str, Any]
) -> dict[str, Any]:
    remarks = Remarks()
    remarks.add(planned)
    non_finite: Counter[str] = Counter()
    shards = []
    for number, file in enumerate(reader.files):
        remarks.add(file.notes)
        non_finite.update({stream["name"]: stream["non_finite"] for stream in (file.description or {})["streams"]})
        shards.append({"file": shard_path("", number), "num_sequences": len(file.tags), "checksum": checksums[number]})
    streams = {
        name: {**stream.describe(), "rows": int(reader.lengths(name).sum()), "non_finite": non_finite[name]}
        for name, stream in reader.streams.items()
    }
    return {
        "num_sequences": len(reader),
        "num_excluded": len(remarks.excluded),
        "layout": recipe.layout,
        "streams": streams,
        "same_length": recipe.equal_lengths(list(reader.streams.values())),
        "shards": shards,
        "counts": dict(remarks.counts),
        "warnings": remarks.warnings,
        "excluded": remarks.excluded,
    }


def _tag_lines(tags: np.ndarray) -> Iterator[bytes]:
    for start in range(0, len(tags), _BATCH):
        yield b"\n".join(tags[start : start + _BATCH].tolist()) + b"\n"


def _seq_lens(reader: HDFReader) -> Iterator[bytes]:
    """Yield the text of a Python dict from tag to the length of the first stream with a time axis."""
    streams: list[Stream] = list(reader.streams.values())
    lengths = reader.lengths(next((stream for stream in streams if stream.has_time_axis), streams[0]).name)
    yield b"{\n"
    for start in range(0, len(reader), _BATCH):
        tags = reader.packed_tags[start : start + _BATCH].tolist()
        pairs = zip(tags, lengths[start : start + _BATCH].tolist())
        if _NEEDS_ESCAPES.search(b"".join(tags)):
            yield "".join(f"{tag.decode()!r}: {length},\n" for tag, length in pairs).encode()
        else:  # The usual tags need no decoding.
            yield b"".join([b"'%b': %d,\n" % pair for pair in pairs])
    yield b"}\n"
