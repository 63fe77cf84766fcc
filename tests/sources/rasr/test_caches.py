"""Archives and bundles: what is found in them, what is counted, and which files a shard depends on."""

import gzip
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from returnn.sprint.cache import FileArchive

from i6_hdf_recipes import DataWarning, DurationSource, RasrFeatureSource, TextFile
from tests import rasr_writer as rasr
from tests.helpers import CORPUS, RASR, TAGS, assert_same, dumped, fed_features, refused, text_file, values_of
from tests.planning import planned, written


def archive(path, *pairs):
    """Each pair is a tag and the one value of its features."""
    return rasr.write_archive(path, [(tag, rasr.feature_entry(np.full((1, 1), value))) for tag, value in pairs])


def test_returnn_reads_what_the_test_writer_writes():
    ids = [0] * 300 + list(range(200)) + [1 << 26 | 7] * 2 + [3]
    entries = [("a", rasr.alignment_entry(ids, name_of=str)), ("f", rasr.feature_entry(np.eye(2)))]
    archive = FileArchive(rasr.write_archive("cache", entries, compress=True))
    archive.set_allophones(str(CORPUS / "allophones"))
    assert [item[:3] for item in archive.read("a", "align")] == [(t, n & 0xFF, n >> 26) for t, n in enumerate(ids)]
    assert np.array(archive.read("f", "feat")[1]).tolist() == [[1, 0], [0, 1]]


def test_a_width_that_changes_between_segments():
    rasr.write_archive("cache", [(f"s{n}", rasr.feature_entry(np.zeros((3, n)))) for n in (4, 5)])
    with refused("of width 5, but 's4' holds", "cache, segment 's5'"):
        dumped(RasrFeatureSource("cache"))


def test_a_directory_archive_in_a_bundle():
    directory = RASR / "archives/directory"
    sequences, _ = dumped(RasrFeatureSource(text_file("a.bundle", str(directory))))
    assert_same(sequences, {tag: {"features": parts[0]} for tag, parts in fed_features(directory).items() if parts})


def test_a_compressed_bundle():
    bundle = text_file("a.bundle.gz", gzip.compress(bytes(CORPUS / "features.cache.1")))
    assert list(dumped(RasrFeatureSource(bundle))[0]) == TAGS[:5]


def test_bundle_members_are_looked_for_in_the_working_directory_first():
    os.mkdir("lists")
    shutil.copy(CORPUS / "features.cache.1", "lists/a")
    shutil.copy(CORPUS / "features.cache.2", "lists/b")
    shutil.copy(CORPUS / "features.cache.3", "b")
    text_file("lists/inner.bundle", "\ufeff a\r\n\r\nb ")
    assert list(dumped(RasrFeatureSource(text_file("outer.bundle", "lists/inner.bundle")))[0]) == TAGS[:5] + TAGS[9:]
    with refused("lists itself", "b.bundle"):
        dumped(RasrFeatureSource(text_file("b.bundle", "b.bundle")))
    with refused("names 'x', which does not exist", "c.bundle"):
        dumped(RasrFeatureSource(text_file("c.bundle", "b x")))


def test_a_bundle_in_its_own_encoding_with_a_no_break_space_in_a_name():
    archive("\u0142\xa0a", ("s", 1))
    bundle = TextFile(text_file("a.bundle", "\u0142\xa0a\n".encode("iso-8859-2")), "iso-8859-2")
    assert list(dumped(RasrFeatureSource(bundle))[0]) == ["s"]


def killed(path, *pairs):
    """An archive whose writer was killed in its last record."""
    content = Path(archive(path, *pairs)).read_bytes()
    return text_file(path, content[:8] + b"\0" + content[9 : content.rindex(b"\xaa\x55\xaa\x55")])


@pytest.mark.parametrize(
    ("doubtful", "fault"), [("b", "b has no table"), ("b.bundle", "b.bundle lists no caches"), ("d", "d is empty")]
)
def test_caches_that_may_lack_segments_do_not_decide_what_is_dumped(doubtful, fault):
    archive("a", ("s", 1))
    killed("b", ("t", 2))
    text_file("b.bundle", "\n")
    os.mkdir("d")
    for caches in (["a", doubtful], text_file("all.bundle", f"a {doubtful}")):
        source, whole = RasrFeatureSource(caches), RasrFeatureSource("a", name="x")
        for sources in (source, [source, whole], DurationSource(source, "features")):
            with refused(fault, "segments"):
                dumped(sources, num_shards=1)
        with pytest.warns(DataWarning, match=fault):
            assert list(dumped([whole, source], num_shards=1)[0]) == ["s"]
            assert list(dumped(source, segments=text_file("list", "s"), num_shards=1)[0]) == ["s"]
        with refused("'t', are missing"):
            dumped(source, segments=text_file("list", "s\nt"), num_shards=1)


def test_skipped_and_replaced_records_are_counted():
    archive("a", ("s", 1), ("t", 2), ("t", 3), ("u", 4))
    killed("b", ("s", 5), ("u", 6), ("v", 7))
    with pytest.warns(DataWarning):
        sequences, report = dumped(RasrFeatureSource(text_file("a.bundle", "a b")), segments=text_file("l", "s\nt\nu"))
    assert np.ravel(values_of(sequences, "features")).tolist() == [5, 2, 6]
    assert {os.path.basename(note): count for note, count in report["counts"].items()} == {
        "a: records skipped because an earlier one has their name": 1,
        "b: records skipped because they are cut short": 1,
        "a.bundle: segments replaced by those of a later member": 2,
    }


def test_a_shard_depends_on_the_bundles_and_on_its_own_archives_alone():
    archive("a", ("r", 1), ("s", 2))
    os.makedirs("folder/x")
    for name in ("x/t", "u"):
        text_file(f"folder/{name}", rasr.feature_entry(np.ones((1, 1))))
    text_file("inner.bundle", "folder")
    recipe, shards = planned(RasrFeatureSource(text_file("outer.bundle", "a inner.bundle")), 2)
    assert [sorted(map(os.path.relpath, shard.inputs)) for shard in shards] == [
        ["a", "inner.bundle", "outer.bundle"],
        ["folder/u", "folder/x/t", "inner.bundle", "outer.bundle"],
    ]
    text_file("folder/u", rasr.feature_entry(np.ones((2, 1))))
    assert list(written(recipe, shards[0])) == ["r", "s"]
    with refused("was changed", "folder/u"):
        written(recipe, shards[1])
