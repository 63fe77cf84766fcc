"""Inputs that change between the plan and a shard, or while it is read."""

import os
import shutil

import numpy as np
import pytest

import i6_hdf_recipes as hdf
from i6_hdf_recipes.dump.report import write_report
from i6_hdf_recipes.dump.shard import write_shard
from tests.helpers import ALIGNMENTS, CART, CORPUS, SAMPLES, SPEECH, ListSource, read, refused, text_file, write
from tests.planning import planned

STREAMS = [hdf.SparseStream("y", 4)]


def change(path):
    """As if it were saved again with other content of the same size."""
    os.utime(path, ns=(0, os.stat(path).st_mtime_ns + 1))


def one_array():
    os.mkdir("arrays")
    np.save("arrays/a.npy", 1.0)
    return "arrays"


def copied(path):
    return shutil.copytree(path, path.name) if path.is_dir() else shutil.copy(path, path.name)


SOURCES = {
    "vocab": lambda: hdf.TextSource(hdf.Tokens("x", text_file("text", "a b\n"), text_file("vocab", "a\nb\nc\n"))),
    "numbers": lambda: hdf.TextSource(hdf.Numbers("x", text_file("numbers", "1\n"))),
    "a.hdf": lambda: hdf.DurationSource(hdf.HDFSource(write("a.hdf", STREAMS, {"a": {"y": [1]}})), "y"),
    "arrays/a.npy": lambda: hdf.ArraySource(one_array(), "x"),
    CART.name: lambda: hdf.RasrAlignmentSource(ALIGNMENTS, copied(CART)),
    "features.cache.1": lambda: hdf.RasrFeatureSource(text_file("a.bundle", copied(CORPUS / "features.cache.1"))),
    "lexicon.xml": lambda: hdf.BlissPhonemeSource(SPEECH / "corpus.xml", copied(CORPUS / "lexicon.xml")),
    "speech/corpus.xml": lambda: hdf.BlissAudioSource(f"{copied(SPEECH)}/corpus.xml"),
    "sms_wsj/sms_wsj.json": lambda: hdf.SmsWsjSource("cv_dev93", f"{copied(SAMPLES / 'sms_wsj/sms_wsj')}/sms_wsj.json"),
}


@pytest.mark.parametrize("path", SOURCES)
def test_a_change_after_the_plan(path):
    recipe, (shard,) = planned(SOURCES[path]())
    change(path)
    with refused("was changed or removed after the dump was planned", path, "Plan again"):
        write_shard(recipe, shard, ".")
    assert not os.path.exists("data.hdf.0")


def test_a_change_of_size_alone():
    recipe, (shard,) = planned(ListSource(STREAMS, {"a": {"y": [1]}}), segments=text_file("list", "a"))
    modified = os.stat("list").st_mtime_ns
    os.utime(text_file("list", "a\nb"), ns=(0, modified))
    with refused("list was changed or removed"):
        write_shard(recipe, shard, ".")


@pytest.mark.parametrize("label", [1, 99], ids=["unnoticed by the source", "causing another error"])
def test_a_change_while_the_shard_is_read(label):
    class Changing(ListSource):
        def declared_inputs(self):
            return ["input"]

        def read(self, tags):
            change("input")
            return super().read(tags)

    text_file("input", "")
    with refused("input was changed or removed"):
        hdf.dump_hdf(Changing(STREAMS, {"a": {"y": [label]}}), "out")
    assert not os.path.exists("out")


def test_a_shard_checks_only_its_own_files():
    files = [write(f"{tag}.hdf", STREAMS, {tag: {"y": [1]}}) for tag in "ab"]
    recipe, shards = planned(hdf.HDFSource(files), num_shards=2)
    change("b.hdf")
    write_shard(recipe, shards[0], ".")
    assert list(read("data.hdf.0")) == ["a"]
    with refused("b.hdf was changed or removed"):
        write_shard(recipe, shards[1], ".")


def test_a_finished_shard_is_not_kept_after_a_change():
    recipe, (shard,) = planned(SOURCES["vocab"]())
    checksum = write_shard(recipe, shard, ".")
    change("vocab")
    with refused("vocab was changed or removed"):
        write_shard(recipe, shard, ".", known_checksum=checksum)


def test_a_shard_that_is_replaced_before_the_report():
    recipe, (shard,) = planned(ListSource(STREAMS, {"a": {"y": [1]}}))
    checksum = write_shard(recipe, shard, ".")
    write("data.hdf.0", STREAMS, {"a": {"y": [2]}})
    with refused("data.hdf.0 was changed or removed after it was written"):
        write_report(recipe, ".", {0: checksum}, {})
    assert not os.path.exists("report.json")
