"""The pipeline: which tags go where, and what is reported."""

import ast
import fcntl
import json
import os
import pty
import shutil
import struct
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import DenseStream, HDFSource, RasrFeatureSource, SparseStream, dump_hdf
from i6_hdf_recipes.dump.plan import make_plan
from i6_hdf_recipes.dump.recipe import Recipe
from i6_hdf_recipes.dump.shard import write_shard
from tests import rasr_writer as rasr
from tests.helpers import (
    ALIGNMENTS,
    CART,
    CORPUS,
    DUMP_RASR,
    FEATURES,
    LABELS,
    TAGS,
    ListSource,
    assert_same,
    content_of,
    dumped,
    epoch_of,
    fed_corpus,
    read,
    refused,
    stock_epoch,
    text_file,
    values_of,
    write,
)


def source(name, tags):
    return ListSource([SparseStream(name, 200)], {tag: {name: [ord(tag[0])]} for tag in tags})


def lines(path):
    return Path(path).read_text(encoding="utf-8").splitlines()


def caches(alignment_lengths, feature_lengths):
    alignments = [(f"s{n}", rasr.alignment_entry([n] * size, b"ALIGNEMI")) for n, size in enumerate(alignment_lengths)]
    features = [(f"s{n}", rasr.feature_entry(np.full((size, 2), n))) for n, size in enumerate(feature_lengths)]
    return (
        "--alignment",
        rasr.write_archive("a", alignments),
        "--features",
        rasr.write_archive("f", features),
        "--num-classes",
        3,
    )


def test_rasr_corpus_to_both_stock_readers(cli):
    assert "12 sequences" in cli("dump-rasr", "out", *DUMP_RASR, "--num-shards", 5)
    files = [f"out/data.hdf.{n}" for n in range(5)]
    assert_same(stock_epoch("HDFDataset", files), fed_corpus())
    assert_same(stock_epoch("NextGenHDFDataset", files, input_stream_name="features"), fed_corpus())
    assert lines("out/segments") == TAGS
    assert [lines(f"out/segments.{n}") for n in range(5)] == [TAGS[:3], TAGS[3:6], TAGS[6:8], TAGS[8:10], TAGS[10:]]
    assert ast.literal_eval(Path("out/seq_lens.py").read_text()) == {tag: LABELS[tag]["frames"] for tag in TAGS}
    by_file = stock_epoch("HDFDataset", files, seq_ordering="sorted", seq_order_seq_lens_file="out/seq_lens.py")
    assert list(by_file) == sorted(TAGS, key=lambda tag: LABELS[tag]["frames"])
    report = json.loads(Path("out/report.json").read_text())
    assert (report["num_sequences"], report["streams"]["features"]["rows"], report["excluded"]) == (12, 831, {})


def test_several_targets_from_differently_split_caches(cli):
    parts = [f"--features={CORPUS}/features.cache.{n}" for n in (3, 1, 2)]
    targets = ["--alignment", f"cart={ALIGNMENTS}", "--alignment", f"mono={ALIGNMENTS}"]
    cli(
        "dump-rasr",
        "out",
        *parts,
        *targets,
        "--state-tying",
        CART,
        "--state-tying",
        f"mono={CORPUS}/state-tying.monophone",
    )
    expected = {
        tag: {"cart": data["classes"], "mono": LABELS[tag]["tied"]["monophone"], "features": data["features"]}
        for tag, data in fed_corpus().items()
    }
    assert_same(read("out"), expected)
    assert len(list(Path("out").glob("data.hdf.*"))) == 3


def test_a_shard_opens_only_the_caches_that_it_needs():
    copies = [shutil.copy(CORPUS / f"features.cache.{n}", ".") for n in (1, 2, 3)]
    recipe = Recipe(
        RasrFeatureSource(copies),
        [text_file("0", TAGS[0]), text_file("1", "\n".join(TAGS[5:9]))],
        None,
        "flat",
        None,
        "error",
        (),
    )
    plan = make_plan(recipe, "work")
    os.remove(copies[0])
    os.remove(copies[2])
    write_shard(recipe, plan.shards[1], ".")
    assert list(read("data.hdf.1")) == TAGS[5:9]


def test_an_empty_entry_is_excluded_from_every_stream(cli):
    assert "excluded 1 sequence(s): empty RASR entry" in cli("dump-rasr", "out", *caches([3, 0, 2], [3, 4, 2]))
    expected = {f"s{n}": {"classes": [n] * size, "features": np.full((size, 2), n)} for n, size in ((0, 3), (2, 2))}
    assert_same(stock_epoch("NextGenHDFDataset", ["out/data.hdf.0"], input_stream_name="features"), expected)
    assert (lines("out/segments"), lines("out/excluded_segments")) == (["s0", "s2"], ["s1"])


def test_frame_counts_must_agree(cli):
    inputs = caches([3, 5, 4], [3, 4, 5])
    assert "'s1': stream 'features' has 4 frames and 'classes' has 5" in cli("dump-rasr", "out", *inputs, status=1)
    assert not os.path.exists("out")
    for tolerance, expected in ((1, [(3, 3), (4, 4), (4, 4)]), ("none", [(3, 3), (5, 4), (4, 5)])):
        cli("dump-rasr", "out", *inputs, "--frame-tolerance", tolerance, "--force")
        assert [(len(data["classes"]), len(data["features"])) for data in read("out").values()] == expected


def test_samples_are_no_frames(cli):
    inputs = caches([2], [])
    rasr.write_archive("f", [("s0", rasr.block("vector-s16", [struct.pack("<I3h", 3, 7, 8, 9) + rasr.STAMP]))])
    cli("dump-rasr", "out", *inputs)
    assert_same(read("out"), {"s0": {"classes": [0, 0], "features": [[7], [8], [9]]}})


def test_floats_that_a_stream_rounds_are_counted():
    sequences = {"a": {"x": np.float32([[0.1]])}, "b": {"x": np.float16([[0.1]])}, "c": None}
    _, report = dumped(ListSource([DenseStream("x", 1, "float16")], sequences))
    assert report["counts"] == {"values of 'x' rounded to float16": 1}
    assert dumped(ListSource([DenseStream("x", 1)], sequences))[1]["counts"] == {}

    cache = rasr.write_archive("f", [(tag, rasr.feature_entry(np.float32([[0.1]]))) for tag in "ab"])
    _, report = dumped(RasrFeatureSource(cache, dtype="float16"))
    assert report["counts"] == {"values of 'features' rounded to float16": 2}
    assert dumped(RasrFeatureSource(cache, dtype="float64"))[1]["counts"] == {}


def test_a_missing_tag():
    sources = [source("x", "abc"), source("y", "bad")]
    with refused("such as 'c', are missing from", "tags such as 'd'", "stream 'y'", "on_missing='exclude'"):
        dumped(sources)
    sequences, report = dumped(sources, on_missing="exclude")
    assert_same(sequences, {"a": {"x": [97], "y": [97]}, "b": {"x": [98], "y": [98]}})
    assert report["excluded"] == {"c": "missing from stream 'y'"}
    with refused("1 of the 1 tags", "such as 'a'", "tags such as 'z'", "Make the tags agree"):
        dumped([source("x", "a"), source("y", "z")], on_missing="exclude")


def test_a_tag_that_is_missing_for_its_accents():
    with refused("'Tür'", "decomposed accents"):
        dumped([source("x", ["Tür"]), source("y", ["Tu\u0308r"])])


@pytest.mark.parametrize("on_missing", ["error", "exclude"])
@pytest.mark.parametrize("order", [1, -1])
def test_sides_that_count_their_lines_differently(order, on_missing):
    sides = [source("x", ["line-0", "line-1"]), source("y", ["line-0", "line-1", "line-2"])][::order]
    with refused("the pairs may be shifted", "line-1", "line-2", "segments"):
        dumped(sides, on_missing=on_missing)
    assert list(dumped(sides, segments=text_file("list", "line-1"))[0]) == ["line-1"]


def test_a_tag_twice_on_a_joined_side():
    files = [write(f"{number}.hdf", [SparseStream("y", 2)], {"a": {"y": [number]}}) for number in (0, 1)]
    with refused("'a' occurs twice", "0.hdf", "1.hdf", "on_repeated='first'"):
        dumped([source("x", "a"), HDFSource(files)])
    assert values_of(dumped([source("x", "a"), HDFSource(files, on_repeated="first")])[0], "y") == [[0]]


def test_shards_by_list_with_exclusions_at_their_edges():
    lists = [text_file(name, "\n".join(name)) for name in ("zaby", "xc", "dew")]
    result = dump_hdf(source("x", "abcde"), "out", segments=lists, on_missing="exclude")
    assert [list(read(file)) for file in result.files] == [["a", "b"], ["c"], ["d", "e"]]


def test_the_first_source_that_lacks_a_tag_is_the_reason():
    _, report = dumped([source("x", "ab"), source("y", "a"), source("z", "a")], on_missing="exclude")
    assert report["excluded"] == {"b": "missing from stream 'y'"}


def test_a_message_names_the_flag(cli):
    assert "'exclude' (on the command line: --on-missing)" in cli("dump-rasr", "out", *caches([1, 1], [1]), status=1)


def test_segments_choose_tags_order_and_shards():
    assert list(dumped(source("x", "abcd"), segments=text_file("one", "d\nb\n"))[0]) == ["d", "b"]
    dump_hdf(source("x", "abcd"), "out", segments=["one", text_file("two", "z\na")], on_missing="exclude")
    assert [lines(f"out/segments.{n}") for n in (0, 1)] == [["d", "b"], ["a"]]


def test_separate_dumps_fit_together():
    labels = dump_hdf(source("y", "jihgfedcba"), "y", num_shards=3)
    same_list = dump_hdf(source("x", "abcdefghijk"), "x", segments="y/segments", num_shards=3)
    per_shard = dump_hdf(source("z", "abcdefghijk"), "z", segments=[f"y/segments.{n}" for n in range(3)])
    for files in zip(labels.files, same_list.files, per_shard.files):
        assert list(read(files[0])) == list(read(files[1])) == list(read(files[2]))
    datasets = {name: {"class": "HDFDataset", "files": dump.files} for name, dump in (("x", same_list), ("y", labels))}
    meta = {"class": "MetaDataset", "datasets": datasets, "data_map": {"data": ("x", "x"), "y": ("y", "y")}}
    assert_same(epoch_of(meta), {tag: {"data": [ord(tag)], "y": [ord(tag)]} for tag in "jihgfedcba"})


def test_sources_with_blocks_of_different_sizes():
    wide = {f"s{n}": None if n % 7 == 3 else {"x": np.full((n * 20, 300), n)} for n in range(40)}
    narrow = {f"s{n}": None if n == 20 else {"y": [n]} for n in range(40)}
    sequences, report = dumped([ListSource([SparseStream("y", 40)], narrow), ListSource([DenseStream("x", 300)], wide)])
    assert_same(sequences, {tag: {**wide[tag], **narrow[tag]} for tag in wide if wide[tag] and narrow[tag]})
    assert list(report["excluded"]) == ["s3", "s10", "s17", "s20", "s24", "s31", "s38"]


class Miscounting(ListSource):
    def read(self, tags):
        return [{"x": [0]}] * (2 if len(tags) != 2 else 3)


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        (source("x", "ab"), {"num_shards": 3}, ["2 sequences cannot fill 3 shards", "lower num_shards"]),
        (source("x", "ab"), {"num_shards": 0}, ["num_shards is 0; pass a positive integer"]),
        (source("x", "ab"), {"layout": "old"}, ["layout is 'old'", "'flat'"]),
        (source("x", "ab"), {"segments": ["one", "one"]}, ["the tag 'a' occurs twice", "for one shard only"]),
        (source("x", "ab"), {"segments": "two"}, ["two lists no sequences"]),
        (source("x", "ab"), {"segments": ["one", "two"]}, ["no sequence of two is left"]),
        (source("x", "ab"), {"segments": ["one", "two"], "num_shards": 3}, ["2 segment files for 3 shards"]),
        (source("x", "ab"), {"segments": "three"}, ["the segment list three does not exist"]),
        (source("x", ["a/b", "a\\b"]), {"layout": "nextgen"}, ["collide in the NextGen layout"]),
        ([source("x", "a"), source("x", "a")], {}, ["two streams would be named 'x'"]),
        (source("x", ["a", "ü"]), {}, ["label 252 is not in 0..199", "ListSource", "'x'", "'ü'"]),
        (ListSource([SparseStream("x", 1)], {"a": None}), {}, ["all 1 sequences of shard 0 are excluded", "'a'"]),
        (Miscounting([SparseStream("x", 1)], dict.fromkeys("abc")), {}, ["gave fewer sequences", "Miscounting"]),
        (Miscounting([SparseStream("x", 1)], dict.fromkeys("ab")), {}, ["gave more sequences", "Miscounting"]),
        (FEATURES, {}, ["expected one or more sources"]),
    ],
)
def test_mistakes_leave_no_output(sources, options, words):
    text_file("one", "a\nb\n")
    text_file("two", "\n")
    with refused(*words):
        dumped(sources, **options)
    assert sorted(os.listdir()) == ["one", "two"]


@pytest.mark.slow
def test_parallel_shards_have_the_same_bytes(cli):
    for jobs in (1, 3):
        cli("dump-rasr", jobs, *DUMP_RASR, "--num-shards", 5, "--compression", "gzip", "--jobs", jobs)
    assert content_of("1") == content_of("3")
    assert "'s1'" in cli("dump-rasr", "out", *caches([3, 5], [3, 4]), "--num-shards", 2, "--jobs", 2, status=1)


@pytest.mark.slow
def test_a_progress_bar_only_on_a_terminal(cli):
    assert "12/12" not in cli("dump-rasr", "plain", *DUMP_RASR)
    controller, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    subprocess.run(
        [sys.executable, "-m", "i6_hdf_recipes", "dump-rasr", "out", *DUMP_RASR], stderr=terminal, check=True
    )
    os.close(terminal)
    with os.fdopen(controller, "rb", 0) as screen:
        assert b"12/12" in screen.read(10_000)
    assert values_of(read("out"), "classes") == values_of(read("plain"), "classes")


def test_a_plan_that_runs_out_of_memory():
    class Huge(ListSource):
        def tags(self):
            return [""] * 2**59

    with refused("the tags of list are too many for the memory of this process"):
        dumped(Huge(None, {}), segments=text_file("list", "a"))
