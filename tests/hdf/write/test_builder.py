"""The builder's promises about the machine: few descriptors, any release of HDF5, with or without xxhash."""

import contextlib
import json
import os
import resource
import sys
import tracemalloc
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

from i6_hdf_recipes import DataWarning, DenseStream, HDFReader, HDFWriter, NextGenHDFWriter, SparseStream, validate
from i6_hdf_recipes.hdf.write import flat, nextgen, virtual
from i6_hdf_recipes.hdf.write.builder import FileBuilder
from i6_hdf_recipes.support.tags import pack_tags
from tests.helpers import ROOT, assert_same, read, refused, stock_epoch, tracing_memory, write

STREAMS = [DenseStream("x", 2), SparseStream("y", 3), DenseStream("z", 1)]
LONG = {
    f"c/{n}": {"x": np.arange(2.0 * length).reshape(-1, 2), "y": np.arange(length) % 3, "z": np.full((length, 1), n)}
    for n, length in enumerate([150_000, 0, 70_000, 3])
}
both_writers = pytest.mark.parametrize("writer", [HDFWriter, NextGenHDFWriter])


def description_of(path):
    with h5py.File(path) as file:
        return json.loads(file.attrs["i6_hdf_recipes"])


@pytest.mark.parametrize(("writer", "compression"), [(HDFWriter, "gzip"), (NextGenHDFWriter, None)])
@pytest.mark.slow
def test_more_streams_than_open_files(writer, compression):
    streams = [SparseStream(f"stream number {n}", 2000) for n in range(40)]
    sequences = {tag: {stream.name: [n, len(tag)] for n, stream in enumerate(streams)} for tag in ("a", "bb")}
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/dev/fd")) + 15, limits[1]))
    try:
        assert_same(read(write("a.hdf", streams, sequences, writer, compression=compression)), sequences)
        assert validate("a.hdf") == []
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.fixture
def small_metadata_cache(monkeypatch):
    """HDF5 drops a dataset that has no name yet once its cache is full. This fills it with a hundredth of the data."""
    edit_hdf5 = flat.edit_hdf5

    @contextlib.contextmanager
    def with_small_cache(*arguments, **options):
        with edit_hdf5(*arguments, **options) as file:
            config = file.id.get_mdc_config()
            config.set_initial_size, config.initial_size, config.min_size, config.max_size = True, 2**12, 2**12, 2**12
            file.id.set_mdc_config(config)
            yield file

    monkeypatch.setattr(flat, "edit_hdf5", with_small_cache)


@pytest.mark.usefixtures("small_metadata_cache")
def test_more_streams_than_the_metadata_cache_of_hdf5_holds():
    streams = [SparseStream(f"s{n}", 150) for n in range(150)]
    with h5py.File(write("a.hdf", streams, {"a": {stream.name: [n] for n, stream in enumerate(streams)}})) as file:
        assert [file[f"targets/data/s{n}"][0] for n in range(150)] == list(range(150))


@both_writers
@pytest.mark.usefixtures("small_metadata_cache")
def test_a_stream_outlasts_the_many_chunks_of_the_next(writer, monkeypatch):
    monkeypatch.setattr(flat, "_CHUNK_BYTES", 64)
    sequences = {"a": {"y": [1, 2, 1], "x": np.ones((2**13, 2))}}
    assert_same(read(write("a.hdf", [STREAMS[1], STREAMS[0]], sequences, writer, compression="gzip")), sequences)


def allocate_something_else_first(monkeypatch):
    allocate = flat.allocate

    def allocate_later(file, *arguments):
        file.create_dataset(f"other{len(file)}", data=np.ones(2**15))
        return allocate(file, *arguments)

    monkeypatch.setattr(flat, "allocate", allocate_later)


def leave_a_gap(monkeypatch):
    allocate = flat.allocate

    def allocate_later(file, *arguments):
        allocate(file, f"gap{len(file)}", (2**22,), np.dtype("u1"))  # Nothing is written to it.
        return allocate(file, *arguments)

    monkeypatch.setattr(flat, "allocate", allocate_later)


def expect_another_header(monkeypatch):
    monkeypatch.setattr(virtual, "_EMPTY_LAYOUT", b"\4\1")


def map_other_rows(monkeypatch):
    def from_row_0(descriptor, headers, source, starts, counts, shape):
        virtual.make_virtual(descriptor, headers, source, 0 * starts, counts, shape)

    monkeypatch.setattr(nextgen, "make_virtual", from_row_0)


@pytest.mark.parametrize(
    "surprise", [allocate_something_else_first, leave_a_gap, expect_another_header, map_other_rows]
)
def test_an_unexpected_hdf5_gets_the_file_the_slow_way(surprise, monkeypatch, caplog):
    expected = description_of(write("quick.hdf", STREAMS, LONG, NextGenHDFWriter))
    surprise(monkeypatch)
    write("a.hdf", STREAMS, LONG, NextGenHDFWriter)
    assert "a.hdf is written slowly" in caplog.text
    assert_same(stock_epoch("HDFDataset", ["a.hdf"]), LONG)
    assert_same(stock_epoch("NextGenHDFDataset", ["a.hdf"], input_stream_name="x"), LONG)
    assert (validate("a.hdf"), description_of("a.hdf")) == ([], expected)
    assert sorted(os.listdir()) == ["a.hdf", "quick.hdf"]


def test_this_hdf5_gets_it_the_quick_way(caplog):
    write("a.hdf", STREAMS, LONG, NextGenHDFWriter)
    assert not caplog.text
    assert description_of("a.hdf")["format_version"] == 1


def test_without_xxhash_files_are_still_checksummed(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "xxhash", None)
        write("a.hdf", STREAMS, LONG)
        assert validate("a.hdf") == []
    description = description_of("a.hdf")
    values = np.concatenate([data["x"] for data in LONG.values()]).astype(np.float32)
    assert (description["format_version"], description["checksum_algorithm"]) == (2, "crc32")
    assert int(description["streams"][0]["checksum"], 16) == zlib.crc32(values.tobytes())
    with h5py.File("a.hdf", "r+") as file:
        file["targets/data/x"][7] = 0
    with refused("does not match its checksum", "a.hdf", "'x'"):
        HDFReader("a.hdf").verify()


def test_without_xxhash_its_files_open_and_validate_says_so(monkeypatch, cli, caplog):
    monkeypatch.setitem(sys.modules, "xxhash", None)
    path = ROOT / "tests/format_v1/nextgen.hdf"
    assert read(path)["corpus/b/2"]["classes"].tolist() == [1]
    assert "checksums were not checked" in cli("validate", path)
    assert validate(path) == []
    assert "checksums were not checked" in caplog.text


def test_nan_is_counted_and_warned_of():
    with pytest.warns(DataWarning, match="1 NaN"), FileBuilder("a.hdf", STREAMS[2:], "flat", None) as builder:
        builder.add_sequence([np.full((1, 1), np.nan, np.float32)])
        builder.finish(pack_tags(["s"]))
    assert builder.non_finite == {"z": 1}


@both_writers
@pytest.mark.slow
def test_one_long_tag_pads_no_others(writer):
    def size_and_memory(tags):
        with tracing_memory():
            with writer("a.hdf", STREAMS[1:2]) as opened:
                for tag in tags:
                    opened.add(tag, {"y": [1]})
            with HDFReader("a.hdf") as reader:
                assert (list(reader), reader[tags[-1]]["y"].tolist()) == (tags, [1])
            return np.array([Path("a.hdf").stat().st_size, tracemalloc.get_traced_memory()[1]])

    tags = [f"corpus/ü/{n}" for n in range(1500)]
    usual = size_and_memory(tags)
    assert (size_and_memory([*tags, "x/" * 2000]) < 4 * usual).all()


@pytest.mark.slow
def test_the_stock_readers_read_tags_of_very_different_lengths():
    sequences = {tag: {"y": [len(tag) % 3]} for tag in [*(f"ü/{n}" for n in range(100)), "ü/" * 2000]}
    write("a.hdf", STREAMS[1:2], sequences, NextGenHDFWriter)
    assert description_of("a.hdf")["format_version"] == 2
    assert_same(stock_epoch("HDFDataset", ["a.hdf"]), sequences)
    assert_same(stock_epoch("NextGenHDFDataset", ["a.hdf"], input_stream_name="y"), sequences)
    assert validate("a.hdf") == []
    with h5py.File("a.hdf", "r+") as file:
        file["seqTags"][3] = "other"
    with refused("do not match their checksum", "a.hdf"):
        HDFReader("a.hdf")


def test_the_layout_for_h5py_2_has_names_of_variable_length(cli):
    write("a.hdf", STREAMS, LONG, NextGenHDFWriter, layout="nextgen-h5py2")
    with h5py.File("a.hdf") as file:
        assert h5py.check_string_dtype(file["seq_names"].dtype) == ("utf-8", None)
        assert file["seq_names"].asstr()[...].tolist() == list(LONG)
    assert HDFReader("a.hdf").files[0].layout == "nextgen-h5py2"
    assert "opens it only under h5py 2" in cli("validate", "a.hdf")
    with refused("layout is 'flat'"):
        NextGenHDFWriter("a.hdf", STREAMS, layout="flat")
