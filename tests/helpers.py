"""Sample data, and reading through RETURNN."""

import contextlib
import itertools
import json
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from returnn.datasets import init_dataset
from returnn.datasets.hdf import SimpleHDFWriter

from i6_hdf_recipes import DataError, HDFReader, HDFWriter, Source, dump_hdf

ROOT = Path(__file__).parents[1]
SAMPLES = ROOT / "sample_data"
RASR, SPEECH, TEXT = SAMPLES / "rasr", SAMPLES / "speech", SAMPLES / "text"
CORPUS = RASR / "corpus"
ALIGNMENTS, FEATURES = CORPUS / "alignment.cache.bundle", CORPUS / "features.cache.bundle"
CART = CORPUS / "state-tying.cart-like"
LABELS = {segment["name"]: segment for segment in json.loads((CORPUS / "labels.json").read_text())["segments"]}
TAGS = list(LABELS)
DUMP_RASR = ["--alignment", ALIGNMENTS, "--features", FEATURES, "--state-tying", CART]

_numbers = itertools.count()


def fed_features(cache):
    """The values that were fed into a sample cache: per segment, the packets of each run of one datatype."""
    described = json.loads(Path(f"{cache}.json").read_text(encoding="utf-8"))
    with np.load(f"{cache}.npz") as arrays:
        return {
            segment["name"]: [
                np.split(arrays[f"{part['npz']}_values"], np.cumsum(arrays[f"{part['npz']}_sizes"])[:-1])
                for part in segment["content"]
                if "npz" in part
            ]
            for segment in described["segments"]
        }


def fed_corpus():
    features = fed_features(FEATURES)
    return {tag: {"classes": LABELS[tag]["tied"]["cart-like"], "features": np.array(features[tag][0])} for tag in TAGS}


class ListSource(Source):
    def __init__(self, described, sequences):
        self.described = described
        self.sequences = sequences

    def streams(self):
        return self.described

    def tags(self):
        return list(self.sequences)

    def read(self, tags):
        return (self.sequences[tag] for tag in tags)


def write(path, streams, sequences, writer=HDFWriter, **options):
    with writer(path, streams, **options) as opened:
        for tag, data in sequences.items():
            opened.add(tag, data)
    return str(path)


def write_simple(path, sequences, dim, ndim, **options):
    """With RETURNN's SimpleHDFWriter."""
    writer = SimpleHDFWriter(str(path), dim=dim, ndim=ndim, **options)
    for tag, data in sequences.items():
        extra = {name: np.asarray(value)[None] for name, value in data.items() if name != "data"}
        writer.insert_batch(np.asarray(data["data"])[None], [len(data["data"])], [tag], extra or None)
    writer.close()
    return str(path)


def write_old_nextgen(path, sequences, parsers, num_classes=5):
    """As hand-made NextGen writers do, with variable-length strings that stock RETURNN can no longer read."""
    with h5py.File(path, "w") as file:
        file["seq_names"] = np.array(list(sequences), h5py.string_dtype())
        for name, parser in parsers.items():
            group = file.create_group(f"streams/{name}")
            group.attrs["parser"] = parser
            if parser != "feature_sequence":
                group["feature_names"] = np.array([f"label_{n}" for n in range(num_classes)], h5py.string_dtype())
            for tag, data in sequences.items():
                group["data/" + tag.replace("/", "\\")] = np.asarray(data[name])
    return str(path)


def read(files):
    with HDFReader(files) as reader:
        return dict(reader)


def dumped(sources, **options):
    """Dump into a new folder. Returns the sequences and the report."""
    result = dump_hdf(sources, f"dump{next(_numbers)}", **{"layout": "flat", **options})
    return read(result.files), result.report


def values_of(sequences, name):
    return [data[name].tolist() for data in sequences.values()]


def epoch_of(dataset, epoch=1, **order):
    """Pairs of tag and data from a RETURNN dataset or its dict."""
    dataset = init_dataset(dataset) if isinstance(dataset, dict) else dataset
    dataset.init_seq_order(epoch=epoch, **order)
    sequences = []
    while dataset.is_less_than_num_seqs(number := len(sequences)):
        dataset.load_seqs(number, number + 1)
        sequences.append(
            (str(dataset.get_tag(number)), {k: dataset.get_data(number, k) for k in dataset.get_data_keys()})
        )
    return sequences


def stock_epoch(name, files, **options):
    """Through HDFDataset or NextGenHDFDataset, without the latter's alias "data"."""
    dataset = init_dataset({"class": name, "files": [str(file) for file in files], **options})
    sequences = dict(epoch_of(dataset))
    for file in dataset.h5_files:
        file.close()
    for data in sequences.values() if name == "NextGenHDFDataset" else ():
        del data["data"]
    return sequences


def assert_same(actual, expected):
    """Of two dicts, or lists of pairs, from tag to arrays."""
    actual, expected = (list(x.items()) if isinstance(x, dict) else x for x in (actual, expected))
    assert [tag for tag, _ in actual] == [tag for tag, _ in expected]
    for (tag, got), (_, wanted) in zip(actual, expected):
        assert sorted(got) == sorted(wanted), tag
        for name in wanted:
            assert got[name].shape == np.shape(wanted[name]), (tag, name)
            np.testing.assert_array_equal(got[name], wanted[name], f"{tag}, {name}")


def content_of(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def text_file(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


@contextlib.contextmanager
def refused(fault, *details):
    """Expects a DataError with the phrase that names the fault, and with details such as the file and the tag."""
    with pytest.raises(DataError) as caught:
        yield
    for part in (fault, *details):
        assert str(part) in str(caught.value)


@contextlib.contextmanager
def tracing_memory():
    """Inside it, tracemalloc.get_traced_memory() gives the bytes that are held, and their peak."""
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()
