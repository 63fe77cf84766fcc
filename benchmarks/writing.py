"""The writers, and the dumps of RASR caches and RETURNN datasets."""

from __future__ import annotations

import shutil
from functools import partial
from pathlib import Path
from typing import Any, Iterator

import numpy as np
from returnn.sprint.cache import FileArchive

import i6_hdf_recipes as hdf
from i6_hdf_recipes.datasets import FastHDFDataset

from . import data, peers
from .measure import PEER_SHARE, Work, compare


def write(writer_class: type[hdf.HDFWriter], shape: str, corpus: data.Corpus, folder: Path) -> Path:
    with writer_class(folder / f"{shape}.hdf", data.STREAMS[shape]) as writer:
        for tag, arrays in corpus:
            writer.add(tag, arrays)
    return folder / f"{shape}.hdf"


def writers(folder: Path, counts: dict[str, int]) -> None:
    for shape in ("tiny", "align", "feat"):
        compare_writers(folder, shape, data.corpus(shape, counts[shape]))


def compare_writers(folder: Path, shape: str, corpus: data.Corpus) -> None:
    streams, few, some = data.STREAMS[shape], corpus[: len(corpus) // PEER_SHARE], corpus[:20_000]
    ours = Work(partial(write, hdf.HDFWriter, shape, corpus), len(corpus))
    peer = Work(lambda out: peers.simple_hdf_writer(out / "peer.hdf", streams, few), len(few))
    compare(folder, f"`HDFWriter`, {shape}", ours, "`SimpleHDFWriter`", peer)
    ours = Work(partial(write, hdf.NextGenHDFWriter, shape, some), len(some))
    peer = Work(lambda out: peers.create_dataset_loop(out / "peer.hdf", streams, some), len(some))
    compare(folder, f"`NextGenHDFWriter`, {shape}", ours, "`create_dataset` loop", peer)


def alignments(folder: Path, counts: dict[str, int]) -> None:
    count = counts["align"]
    bundle, tying, allophones = data.alignment_caches(folder, count)
    # The peer's tables are loaded outside its time, since it does only a share of the sequences.
    classes = {name: int(number) for name, number in map(str.split, tying.read_text().splitlines())}
    archive = FileArchive(bundle.read_text().strip())
    archive.set_allophones(str(allophones))

    def read() -> Iterator[tuple[str, dict[str, Any]]]:
        for tag in map(data.tag, range(count // PEER_SHARE)):
            labels = [classes[f"{archive.allophones[item[1]]}.{item[2]}"] for item in archive.read(tag, "align")]
            yield tag, {"classes": np.array(labels, np.int32)}

    ours = Work(lambda out: hdf.dump_hdf(hdf.RasrAlignmentSource(bundle, tying), out, layout="flat"), count)
    peer = Work(lambda out: peers.simple_hdf_writer(out / "p.hdf", data.STREAMS["align"], read()), count // PEER_SHARE)
    compare(folder, "alignment caches to flat HDF", ours, "`sprint.cache` + `SimpleHDFWriter`", peer)


def features(folder: Path, counts: dict[str, int]) -> None:
    count, streams = counts["feat"], data.STREAMS["feat"][:1]
    cache = data.feature_cache(folder, count)
    archive = FileArchive(cache)

    def read() -> Iterator[tuple[str, dict[str, Any]]]:
        for tag in map(data.tag, range(count // PEER_SHARE)):
            yield tag, {"features": np.array(archive.read(tag, "feat")[1], np.float32)}

    ours = Work(lambda out: hdf.dump_hdf(hdf.RasrFeatureSource(cache), out, layout="flat"), count)
    peer = Work(lambda out: peers.simple_hdf_writer(out / "peer.hdf", streams, read()), count // PEER_SHARE)
    compare(folder, "feature caches to flat HDF", ours, "`sprint.cache` + `SimpleHDFWriter`", peer)
    copy = Work(lambda out: shutil.copyfile(cache, out / "copy"), count)
    compare(folder, "feature caches to flat HDF", ours, "copying the cache", copy)


def dataset(folder: Path, counts: dict[str, int]) -> None:
    count = counts["tiny"]
    options = {
        "class": FastHDFDataset,
        "files": [str(write(hdf.HDFWriter, "tiny", data.corpus("tiny", count), folder))],
    }
    options["input_stream_name"], options["streams"] = "source", ["target"]  # hdf_dump needs the key "data"
    ours = Work(lambda out: hdf.dump_hdf(hdf.ReturnnDatasetSource(options), out, layout="flat"), count)
    few = {**options, "partition_epoch": PEER_SHARE}
    peer = Work(lambda out: peers.hdf_dump(out / "peer.hdf", few), count // PEER_SHARE)
    compare(folder, "RETURNN dataset to flat HDF, tiny", ours, "`hdf_dump`", peer)
