"""The files that describe a finished dump: segment lists, sequence lengths and the report."""

from __future__ import annotations

__all__ = ["EXCLUDED", "SEGMENTS", "SEQ_LENS", "write_report"]

import itertools
import json
import logging
import os
from collections import Counter
from typing import Any, Iterable, Iterator

from ..hdf.read.reader import HDFReader
from ..hdf.shards import REPORT, shard_path
from ..support.atomic import remove_leftovers, write_text
from ..support.tags import unpack_tags

SEGMENTS, EXCLUDED, SEQ_LENS = "segments", "excluded_segments", "seq_lens.py"

_logger = logging.getLogger("i6_hdf_recipes")


def write_report(folder: str, num_shards: int, planned: dict[str, Any]) -> dict[str, Any]:
    """
    Write these files from the shards, the report last.

    :param planned: what was known before the shards, under the keys "excluded" and "warnings"; others are copied
    """
    remove_leftovers(folder)
    paths = [shard_path(folder, number) for number in range(num_shards)]
    with HDFReader(paths, allow_repeated_tags=True) as reader:  # The plan has ruled them out.
        for number, file in enumerate(reader.files):
            write_text(os.path.join(folder, f"{SEGMENTS}.{number}"), _lines(unpack_tags(file.tags)))
        write_text(os.path.join(folder, SEGMENTS), _lines(reader))
        write_text(os.path.join(folder, SEQ_LENS), _seq_lens(reader))
        report = _report(reader, planned)
    write_text(os.path.join(folder, EXCLUDED), _lines(report["excluded"]))
    write_text(os.path.join(folder, REPORT), [json.dumps(report, indent=2, ensure_ascii=False), "\n"])

    _logger.info("%s holds %d sequences in %d shard(s)", folder, report["num_sequences"], num_shards)
    for reason, count in Counter(reason.split(":")[0] for reason in report["excluded"].values()).items():
        _logger.warning("excluded %d sequence(s): %s", count, reason)
    for note, count in report["counts"].items():
        _logger.warning("%s: %d", note, count)
    return report


def _report(reader: HDFReader, planned: dict[str, Any]) -> dict[str, Any]:
    excluded = dict(planned["excluded"])
    counts: Counter[str] = Counter()
    non_finite: Counter[str] = Counter()
    for file in reader.files:
        excluded.update(file.notes.get("excluded", {}))
        counts.update(file.notes.get("counts", {}))
        non_finite.update({s["name"]: s["non_finite"] for s in (file.description or {})["streams"]})
    return {
        "num_sequences": len(reader),
        "num_excluded": len(excluded),
        "layout": "nextgen" if reader.files[0].has_nextgen_layout else "flat",
        "streams": {
            name: {**stream.describe(), "rows": int(reader.lengths(name).sum()), "non_finite": non_finite[name]}
            for name, stream in reader.streams.items()
        },
        "shards": [{"file": os.path.basename(file.path), "num_sequences": len(file.tags)} for file in reader.files],
        "counts": dict(counts),
        **planned,
        "excluded": excluded,
    }


def _seq_lens(reader: HDFReader) -> Iterator[str]:
    """A Python dict from tag to the length of the first stream with a time axis."""
    name = next((name for name, stream in reader.streams.items() if stream.has_time_axis), next(iter(reader.streams)))
    yield "{\n"
    yield from _lines(map("%r: %d,".__mod__, zip(reader, reader.lengths(name).data)))
    yield "}\n"


def _lines(lines: Iterable[str]) -> Iterator[str]:
    iterator = iter(lines)
    while batch := list(itertools.islice(iterator, 2**14)):
        yield "\n".join(batch) + "\n"
