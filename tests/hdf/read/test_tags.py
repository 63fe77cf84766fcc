"""Tags and lengths stay in the file until they are asked for."""

import os
import shutil
import tracemalloc

import h5py
import numpy as np
import pytest

from i6_hdf_recipes import HDFReader, SparseStream, dump_hdf
from i6_hdf_recipes.hdf.read import tags as tags_module
from i6_hdf_recipes.hdf.write.builder import FileBuilder
from i6_hdf_recipes.streams.block import Block
from i6_hdf_recipes.support.arrays import Ragged
from tests.helpers import ListSource, refused, tracing_memory, write, write_simple

LABELS = [SparseStream("y", 3, "uint8")]
COUNT = 2**20


def peak():
    return tracemalloc.get_traced_memory()[1]


@pytest.mark.slow
def test_a_million_sequences_take_little_memory():
    tags = np.char.add(b"line-", np.arange(COUNT).astype("S7"))
    block = Block({"y": Ragged(np.ones(3 * 2**13, np.uint8), np.tile([1, 2], 2**13))})
    with tracing_memory(), FileBuilder("a.hdf", LABELS, "flat", None) as builder:
        for _ in range(COUNT // len(block)):
            builder.add(block)
        builder.finish(tags)
        assert peak() < 5 * COUNT
    with tracing_memory(), HDFReader("a.hdf") as reader:
        done = 0
        for some, lengths in reader.pieces("y"):
            assert np.array_equal(some, tags[done : done + len(some)])
            assert np.array_equal(lengths, 1 + np.arange(done, done + len(some)) % 2)
            done += len(some)
        assert (done, reader.tag(777_777), reader.files[0].total_length("y")) == (COUNT, "line-777777", 3 * COUNT // 2)
        assert peak() < 2 * COUNT
        assert [reader.tag(n) for n in range(2000)] == [f"line-{n}" for n in range(2000)]
        assert sum(len(data["y"].values) for _, data in reader.blocks()) == 3 * COUNT // 2
        assert peak() < 3 * COUNT
        assert reader.lengths("y", compact=True).nbytes == COUNT
        assert reader.reader_of("y")(COUNT - 1).tolist() == [1, 1]
        assert peak() < 7 * COUNT


def test_more_rows_than_32_bits_count():
    with h5py.File("a.hdf", "w") as file:
        file["seqTags"], file["seqLengths"] = np.array([b"a", b"b", b"c"]), np.int32([[2**31 - 1, 0]] * 2 + [[3, 0]])
        file.create_dataset("inputs", (2**32 + 1,), "u1")[-3:] = [1, 2, 3]  # The rest is a hole in the file.
    with HDFReader("a.hdf") as reader:
        ((_, data),) = reader.blocks(np.array([2]))
        assert reader["c"]["data"].tolist() == data["data"].values.tolist() == [1, 2, 3]


def test_tags_of_several_files_by_position_even_after_closing():
    ours = write("a.hdf", [SparseStream("data", 3)], {"a": {"data": [1] * 200}, "bü": {"data": []}})
    theirs = write_simple("b.hdf", {"c": {"data": np.int32([2])}}, 3, 1)
    with HDFReader([theirs, ours]) as reader:
        pass
    assert (
        list(reader) == [reader.tag(n) for n in range(3)] == [reader.tag(n) for n in range(-3, 0)] == ["c", "a", "bü"]
    )
    assert [reader.tag(n % 3) for n in range(3000)] == ["c", "a", "bü"] * 1000  # By now it holds them.
    assert (reader.tags[:2].tolist(), reader.tags[2:].tolist()) == ([b"c", b"a"], ["bü".encode()])
    assert (reader.lengths("data", compact=True).tolist(), reader.lengths("data").dtype) == ([1, 200, 0], np.int64)
    with pytest.raises(IndexError):
        HDFReader(ours).tag(2)


@pytest.mark.slow
def test_only_files_that_a_report_lists_together_are_spared_the_search_for_repeats(monkeypatch):
    for folder, tags in (("one", "ab"), ("two", "ba")):
        dump_hdf(ListSource(LABELS, {tag: {"y": [tags.index(tag)]} for tag in tags}), folder, num_shards=2)
    shutil.copy("two/data.hdf.1", "one/stray")
    for files in (["one/data.hdf.0", "two/data.hdf.1"], ["one/data.hdf.0", "one/stray"], ["one/data.hdf.0"] * 2):
        with refused("the tag 'a' occurs", "on_repeated"):
            HDFReader(files)
    os.symlink("one/data.hdf.0", "link")
    monkeypatch.delattr(tags_module, "may_repeat")
    assert [list(HDFReader(files)) for files in ("one", ["link", "one/data.hdf.1"])] == [["a", "b"]] * 2


def test_a_repeated_tag_is_not_looked_up(cli):
    files = [write(f"{n}.hdf", LABELS, {"a": {"y": [n]}, f"b{n}": {"y": [n]}}) for n in range(2)]
    with HDFReader(files, allow_repeated_tags=True) as reader:
        assert ("a" in reader, reader["b1"]["y"].tolist()) == (True, [1])
        with refused("the tag 'a' occurs twice", "0.hdf", "on_repeated"):
            reader["a"]
    assert "on_repeated" in cli("show", *files, "a", status=1)


@pytest.mark.parametrize("dtype", ["S9", h5py.string_dtype("ascii")])
@pytest.mark.parametrize("name", ["seqTags", "labels"])
def test_no_encoding_is_guessed(name, dtype):
    with h5py.File(write_simple("a.hdf", {"s": {"data": [0]}}, 1, 1), "r+") as file:
        del file[name]
        file[name] = np.array(["Tür".encode("latin-1")], dtype)
    with refused(r"holds b'T\xfcr', which is not UTF-8", "a.hdf", name):
        HDFReader("a.hdf")
