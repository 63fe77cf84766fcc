"""One string per sequence, through every writer and reader."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest

from i6_hdf_recipes import DenseStream, HDFReader, HDFSource, HDFWriter, NextGenHDFWriter, validate
from i6_hdf_recipes.streams import StringStream
from i6_hdf_recipes.streams.block import Block
from i6_hdf_recipes.support.arrays import Ragged
from i6_hdf_recipes.support.tags import pack_tags
from tests.helpers import ListSource, dumped, read, refused, stock_epoch, write, write_old_nextgen, write_simple

TEXT = StringStream("text")
TEXTS = {"c/1": "Tür 門", "c/2": "", "c/3": " a\nb\0"}
SEQUENCES = {tag: {"text": text} for tag, text in TEXTS.items()}


@pytest.mark.parametrize("compression", [None, "gzip"])
@pytest.mark.parametrize("writer", [HDFWriter, NextGenHDFWriter])
def test_we_give_strings_and_the_stock_readers_give_bytes(writer, compression):
    write("a.hdf", [TEXT], SEQUENCES, writer, compression=compression)
    with HDFReader("a.hdf") as reader:
        assert (dict(reader), reader.streams, reader.lengths("text").tolist()) == (SEQUENCES, {"text": TEXT}, [8, 0, 5])
    assert validate("a.hdf") == []
    readers = {"HDFDataset": {}, "NextGenHDFDataset": {"input_stream_name": "text"}}
    for name in list(readers)[: 1 + (writer is NextGenHDFWriter)]:
        for tag, data in stock_epoch(name, ["a.hdf"], **readers[name]).items():
            assert (data["text"].dtype, data["text"].tolist()) == (np.uint8, list(TEXTS[tag].encode()))


def test_templates():
    assert TEXT.templates("fast") == {"text": {"dim": None, "shape": (), "dtype": "string", "sparse": False}}
    for reader in ("hdf", "nextgen"):
        assert TEXT.templates(reader) == {"text": {"dim": 256, "shape": (None,), "dtype": "uint8", "sparse": True}}


def test_what_counts_as_a_string():
    with HDFWriter("a.hdf", [StringStream("data")]) as writer:
        for tag, value in zip("abcd", [np.str_("ä"), np.array("ä"), np.array("ä", object), "ä".encode()]):
            writer.add(tag, {"data": value})
        writer.add_batch(["e", "f"], {"data": np.array(["ä", "ä"])})
        for value in (None, 5, ["a", "b"], np.uint8([65])):
            with refused("expected one string", "'data', sequence 'g'"):
                writer.add("g", {"data": value})
        with refused("is not UTF-8"):
            writer.add("g", {"data": "ä".encode("latin-1")})
        with refused("is not valid Unicode"):
            writer.add("g", {"data": "\udce4"})
        with refused("expected a batch of 2"):
            writer.add_batch(["g", "h"], {"data": "ab"})
    assert read("a.hdf") == {tag: {"data": "ä"} for tag in "abcdef"}


@pytest.mark.parametrize("streams", [[TEXT], None])
def test_a_source_gives_strings(streams):
    sequences, report = dumped(ListSource(streams, SEQUENCES), num_shards=2, layout="nextgen")
    assert (sequences, report["streams"]["text"]["dtype"]) == (SEQUENCES, "string")


def test_blocks_that_are_built_in_bulk_are_checked():
    block = Block({"text": StringStream.rows_of(TEXTS.values())}).checked([TEXT], "here", pack_tags(TEXTS))
    assert list(block.sequences([TEXT])) == list(SEQUENCES.values())
    with refused("is not UTF-8", "here: stream 'text', sequence 'c/2'"):
        Block({"text": Ragged(np.uint8([65, 0xE4]), np.array([1, 1]))}).checked([TEXT], "here", pack_tags(TEXTS))


@pytest.mark.parametrize("dtype", ["S9", h5py.string_dtype()])
def test_another_writers_strings_are_converted(dtype):
    def nextgen(*texts):
        sequences = {tag: {"text": np.array(strings, dtype)} for tag, strings in zip("ab", texts)}
        return write_old_nextgen("a.hdf", sequences, {"text": "feature_sequence"})

    assert dumped(HDFSource(nextgen(["Tür".encode()], [b""])))[0] == {"a": {"text": "Tür"}, "b": {"text": ""}}
    with refused("does not hold exactly one string", "a.hdf", "sequence 'b'"):
        dumped(HDFSource(nextgen([b"one"], [b"one", b"two"])))
    with refused("is not UTF-8", "a.hdf", "sequence 'b'"):
        dumped(HDFSource(nextgen([b"one"], ["Tür".encode("latin-1")])))


def test_only_files_with_strings_get_version_3():
    for stream, value, version in [(TEXT, "a", 3), (DenseStream("text", (None,)), [[1]], 2)]:
        with h5py.File(write("a.hdf", [stream], {"a": {"text": value}})) as file:
            assert json.loads(file.attrs["i6_hdf_recipes"])["format_version"] == version


@pytest.mark.release
def test_format_version_3_stays_readable():
    """This file was written once. Never write it again."""
    path = Path(__file__).parents[1] / "format_v3" / "strings.hdf"
    assert read(path) == SEQUENCES
    assert validate(path) == []


def test_info_and_show(cli):
    write("a.hdf", [TEXT], SEQUENCES)
    assert "text string () string - 13 0 4.3 5 8" in " ".join(cli("info", "a.hdf").split())
    assert "text: string\n'Tür 門'" in cli("show", "a.hdf", "c/1")
    write_simple("b.hdf", {"s": {"data": [1], "text": np.array(["Tür"], object)}}, 3, 1)
    assert "['Tür']" in cli("show", "b.hdf", "s")
