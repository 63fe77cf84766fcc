"""RETURNN's OggZipDataset says what a zip holds."""

import json
import os
import pprint
import zipfile
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import HDFReader, dump_hdf
from i6_hdf_recipes.sources import ogg_zip
from i6_hdf_recipes.sources.ogg_zip import OggZipSource
from tests.audio.recordings import saved
from tests.helpers import dumped, epoch_of, read, refused, stock_epoch, text_file
from tests.sources.ogg_zips import TEXTS, member, stock_dataset, write_zip
from tests.sources.returnn.datasets import needs_recent_returnn


def assert_as_stock(sequences, dataset):
    expected = epoch_of(dataset)
    assert list(sequences) == [tag for tag, _ in expected]
    for got, (_, data) in zip(sequences.values(), expected):
        assert got["text"] == data["orth"].tobytes().decode() and ("audio" in got) == ("data" in data)
        if "data" in data:
            samples = got["audio"] / (32768 if got["audio"].dtype == np.int16 else 1)
            np.testing.assert_array_equal(samples, data["data"].reshape(len(data["data"]), -1))


@pytest.mark.parametrize(
    ("kinds", "codec", "dtype"),
    [
        (["OGG", "OGG OPUS"], "ogg", "float32"),
        (["FLAC"], "flac", "int16"),
        (["FLAC PCM_24", "FLAC"], "flac", "float32"),
        (["WAV"], None, "int16"),
        (["WAV FLOAT", "WAV"], None, "float32"),
        (["FLAC", "WAV"], None, "int16"),
        (["WAV", "OGG", "FLAC"], None, "float32"),
    ],
)
def test_the_dump_holds_what_the_dataset_gives(kinds, codec, dtype):
    zips = [write_zip("out.ogg.zip", kinds * 4), write_zip("b.zip", kinds)]
    files = dump_hdf(OggZipSource(zips), "out", num_shards=2, layout="flat").files
    assert_as_stock(read(files), stock_dataset(zips))
    with HDFReader(files) as reader:
        stream = reader.streams["audio"]
    assert (getattr(stream, "codec", None), stream.dtype, stream.sample_rate) == (codec, dtype, 16000)
    if codec:
        with zipfile.ZipFile("b.zip") as archive:
            content = archive.read(f"b/b-9.{codec}")
        assert stock_epoch("HDFDataset", files)["b/9"]["audio"].tobytes() == content


@pytest.mark.parametrize(
    ("written", "options"),
    [
        ({"without": ["seq_name"]}, {}),
        ({"prefix": False}, {"zip_audio_files_have_name_as_prefix": False}),
        (
            {"write_list": lambda entries: repr([{**entry, "file": "a/" + entry["file"]} for entry in entries])},
            {"zip_audio_files_have_name_as_prefix": False},
        ),
        ({"beside": True}, {"path": ["a.zip", "a.txt.gz"]}),
        ({"write_list": repr}, {}),
    ],
)
def test_other_forms_of_zips(written, options):
    write_zip("a.zip", ["OGG"] * 4, **written)
    assert_as_stock(dumped(OggZipSource("a.zip"))[0], {**stock_dataset("a.zip"), **options})


def test_a_list_among_the_zips_replaces_the_one_inside():
    os.mkdir("other")
    write_zip("other/a.zip", ["OGG"] * 2, beside=True)
    paths = ["other/a.txt.gz", write_zip("a.zip", ["OGG"] * 4)]
    assert_as_stock(dumped(OggZipSource(paths))[0], stock_dataset(paths))
    with refused("belongs to none of the zips", "a.txt.gz"):
        dumped(OggZipSource([paths[0], write_zip("b.zip", ["OGG"])]))


def test_an_unpacked_zip():
    os.mkdir("corpus")
    with refused("is a folder; zip it first", "corpus"):
        dumped(OggZipSource("corpus"))


def test_a_renamed_zip():
    path = write_zip("renamed.zip", ["OGG"], name="a")
    assert list(dumped(OggZipSource(path))[0]) == ["a/9"]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("README.txt", "")
    with refused("content_name", "['README', 'a']"):
        dumped(OggZipSource(path))
    assert list(dumped(OggZipSource(path, content_name="a"))[0]) == ["a/9"]


@needs_recent_returnn
def test_a_content_name_for_each_zip():
    path = write_zip("renamed.zip", ["OGG"], name="a")
    paths, names = [path, write_zip("other.zip", ["OGG"], name="b", beside=True), "b.txt.gz"], ["a", "b", "b"]
    sequences, _ = dumped(OggZipSource(paths, content_name=names))
    assert_as_stock(sequences, {**stock_dataset(paths), "content_name": names})


def test_another_text_file_in_the_zip_is_not_taken_for_its_list():
    with zipfile.ZipFile(write_zip("a.zip", ["OGG"], beside=True), "a") as archive:
        archive.writestr("README.txt", "")
    paths = ["a.zip", "a.txt.gz"]
    assert_as_stock(dumped(OggZipSource(paths))[0], stock_dataset(paths))


def test_a_member_whose_accents_are_decomposed():
    path = write_zip("a.zip", [], write_list=lambda _: repr([{"text": "", "file": "T\xfcr.ogg"}]))
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("a/Tu\u0308r.ogg", member("OGG"))
    with refused("not in the zip", "decomposed accents"):
        dumped(OggZipSource(path))


@pytest.mark.parametrize("container", ["OGG", "WAV"])
def test_a_member_without_samples(container):
    path = write_zip("a.zip", [saved(container, samples=np.zeros(0)), member(container)])
    assert [len(data["audio"]) for data in dumped(OggZipSource(path))[0].values()] == [0, 2000]


@pytest.mark.parametrize("without", [[], ["file"]])
def test_text_only(without):
    path = write_zip("a.zip", [None] * 4, without=without)
    assert_as_stock(dumped(OggZipSource(path))[0], {**stock_dataset(path), "audio": None})
    both = [write_zip("b.zip", ["OGG"]), path]
    with refused("a.zip has no audio", "streams='text'"):
        dumped(OggZipSource(both))
    assert_as_stock(dumped(OggZipSource(both, streams="text"))[0], {**stock_dataset(both), "audio": None})


def test_stereo_audio_alone():
    path = write_zip("a.zip", [member("OGG", channels=2)])
    ((_, expected),) = epoch_of(stock_dataset(path, num_channels=2))
    (got,) = dumped(OggZipSource(path, streams=["audio"]))[0].values()
    assert list(got) == ["audio"] and np.array_equal(got["audio"], expected["data"][:, :, 0])


@pytest.mark.parametrize(
    "write_list",
    [
        repr,
        json.dumps,
        lambda entries: pprint.pformat([{**entry, "more": [{}, {"a": 1}]} for entry in entries], width=20),
        lambda entries: "\ufeff# }, {\r\n[" + "".join(f"{entry},  # }}, {{\r\n" for entry in entries) + "]\r\n\r\n",
    ],
)
def test_a_list_is_parsed_in_pieces_however_it_is_laid_out(write_list, monkeypatch):
    monkeypatch.setattr(ogg_zip, "_PIECE_SIZE", 3)
    sequences, _ = dumped(OggZipSource(write_zip("a.zip", [None] * 8, write_list=write_list)))
    assert [data["text"] for data in sequences.values()] == TEXTS * 2


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("[open('made', 'w')]", "is no Python list"),
        ("[\n{'text': 'a', 'file': 'b'},\n{'text': 'a", "line 3"),
        ("{'text': 'a', 'file': 'b'}", "it is a dict"),
        ("[{'text': 'a', 'file': 'b'}, {'file': 'c'}]", "entry 2"),
        ("", "has no entries"),
    ],
)
def test_a_bad_list(text, fault):
    with refused(fault, "a.zip", "a.txt"):
        dumped(OggZipSource(write_zip("a.zip", [], write_list=lambda _: text)))
    assert not os.path.exists("made")


@pytest.mark.slow
def test_damaged_members_are_named_or_excluded():
    good = member("OGG")
    for bad, fault in [
        (good[:-10], "cut short"),
        (good[:-10] + b"?" + good[-9:], "damaged"),
        (b"words", "cannot be decoded"),
        (b"", "empty"),
        (None, "not in the zip"),
    ]:
        with refused(fault, "a.zip", "a/a-8.ogg", "'a/8'", "on_unreadable"):
            dumped(OggZipSource(write_zip("a.zip", [good, bad])))
        sequences, report = dumped(OggZipSource(write_zip("a.zip", [bad, good, bad]), on_unreadable="exclude"))
        assert list(sequences) == ["a/8"] and all(fault in report["excluded"][tag] for tag in ("a/9", "a/7"))
    with refused("none of the wanted members", "a-9.ogg"):
        dumped(OggZipSource(write_zip("a.zip", [b"words"]), on_unreadable="exclude"))


def test_a_damaged_zip():
    content = bytearray(Path(write_zip("a.zip", ["WAV"] * 2)).read_bytes())
    content[content.index(b"a/a-8.wav") + 500] ^= 1
    with refused("cannot be unpacked", "a-8.wav"):
        dumped(OggZipSource(text_file("a.zip", bytes(content))))
    with refused("is no zip file, or is damaged", "a.zip"):
        dumped(OggZipSource(text_file("a.zip", bytes(content[:-50]))))
    with refused("does not exist", "b.zip"):
        dumped(OggZipSource("b.zip"))


@pytest.mark.parametrize(
    ("first", "second", "fault", "options"),
    [
        (member("OGG"), member("OGG", rate=8000), "8000 Hz, the first file 16000 Hz", {"sample_rate": 16000}),
        (member("OGG"), member("WAV"), "cannot be stored as ogg", {"sample_rate": 16000}),
        (member("FLAC"), member("FLAC PCM_24"), "do not fit into 16 bits", {"dtype": "float32"}),
        (member("WAV"), member("WAV PCM_24"), "do not fit into 16 bits", {"dtype": "int16"}),
        (member("OGG"), member("OGG", channels=2), "2 channel(s), the first file 1", {}),
    ],
    ids=range(5),
)
def test_a_member_that_is_unlike_the_first(first, second, fault, options):
    path = write_zip("a.zip", [first, second])
    with refused(fault, "a-8.ogg", *options):
        dumped(OggZipSource(path, on_unreadable="exclude"))
    if options:
        assert len(dumped(OggZipSource(path, **options))[0]["a/8"]["audio"]) == (4000 if "8000" in fault else 2000)


def test_only_wanted_members_are_read():
    path = write_zip("a.zip", [b"words", member("OGG", rate=8000), "OGG"])
    sequences, report = dumped(OggZipSource(path), segments=text_file("list", "a/8"))
    assert list(sequences) == ["a/8"] and report["streams"]["audio"]["sample_rate"] == 8000


@pytest.mark.parametrize(
    "options", [{"streams": ["data"]}, {"dtype": "int8"}, {"on_unreadable": "skip"}, {"content_name": ["a", "b"]}]
)
def test_bad_options(options):
    with refused(f"{next(iter(options))} is"):
        OggZipSource("a.zip", **options)


def test_a_zip_that_is_given_twice_to_count_double():
    zips = [write_zip("a.zip", ["OGG"]), *[write_zip("b.zip", ["OGG", "OGG"])] * 2]
    with refused("'b/9' occurs twice", "on_repeated='number'"):
        dumped(OggZipSource(zips))
    sequences, _ = dumped(OggZipSource(zips, on_repeated="number"))
    assert list(sequences) == ["a/9", "b/9-0", "b/8-0", "b/9-1", "b/8-1"]
    assert [len(data["audio"]) for data in sequences.values()] == [2000, 2000, 2100, 2000, 2100]
