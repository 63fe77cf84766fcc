"""Caches that the samples do not cover: large batches, rare encodings, bundles."""

import os
import shutil
import struct

import numpy as np
import pytest
from hypothesis import given, strategies as st
from returnn.sprint.cache import FileArchive

from i6_hdf_recipes import RasrAlignmentSource, RasrFeatureSource
from i6_hdf_recipes.sources.rasr.allophones import Allophones
from i6_hdf_recipes.sources.rasr.labeler import Labeler
from i6_hdf_recipes.sources.rasr.lockstep import decode_in_lockstep
from tests import rasr_writer as rasr
from tests.helpers import CORPUS, RASR, TAGS, assert_same, dumped, fed_features, refused, text_file, values_of


def emissions(entries, num_classes=1000, **options):
    return dumped(RasrAlignmentSource(rasr.write_archive("cache", entries.items()), num_classes=num_classes), **options)


def test_returnn_reads_what_the_test_writer_writes():
    ids = [0] * 300 + list(range(200)) + [1 << 26 | 7] * 2 + [3]
    entries = [("a", rasr.alignment_entry(ids, name_of=str)), ("f", rasr.feature_entry(np.eye(2)))]
    archive = FileArchive(rasr.write_archive("cache", entries, compress=True))
    archive.set_allophones(str(CORPUS / "allophones"))
    assert [item[:3] for item in archive.read("a", "align")] == [(t, n & 0xFF, n >> 26) for t, n in enumerate(ids)]
    assert np.array(archive.read("f", "feat")[1]).tolist() == [[1, 0], [0, 1]]


IDS = st.sampled_from([0, 1, 127, 128, 2**14, 2**20 + 1, 2**21, 2**26, 2**28, 15 << 26 | 300])
RUNS = st.lists(st.tuples(IDS, st.sampled_from([1, 1, 1, 2, 127, 128, 129, 300])), min_size=1, max_size=8)


@given(st.lists(st.tuples(RUNS, st.integers(0, 40)), min_size=1, max_size=6), st.booleans())
def test_lockstep_decodes_what_was_encoded(entries, with_alphabet):
    """Each entry has an alphabet of its own, in which the same id has another name."""
    labeler = Labeler(lambda name: int(name.strip("ü")) + name.count("ü"), int, Allophones())
    magic = b"AALPHRLE" if with_alphabet else b"ALIGNEMI"
    for batch in (entries, entries[::-1][:2], entries):  # The labeler remembers names.
        contents, expected = [], []
        for runs, padding in batch:
            ids = [label for label, count in runs for _ in range(count)]
            contents.append(memoryview(rasr.alignment_entry(ids, magic, f"{{}}{'ü' * padding}".format)))
            expected.append([label + padding * with_alphabet for label in ids])
        decoded = decode_in_lockstep(contents, magic, labeler)
        assert np.repeat(decoded.labels, decoded.repeats).tolist() == [label for ids in expected for label in ids]
        assert decoded.lengths.tolist() == [len(ids) for ids in expected]


def test_a_large_cache_of_allophone_ids():
    random = np.random.default_rng(0)
    ids = [np.repeat(random.integers(3, size=150) << 26 | random.integers(50, size=150), 1 + n % 3) for n in range(40)]
    text_file("allophones", "".join(f"p{n}{{#+#}}\n" for n in range(50)))
    text_file("tying", "".join(f"p{n}{{#+#}}.{s} {10 * n + s}\n" for n in range(50) for s in range(3)))
    rasr.write_archive(
        "cache", [(f"s{n}", rasr.alignment_entry(x.tolist(), b"ALIGNRLE")) for n, x in enumerate(ids)], True
    )
    sequences, _ = dumped(RasrAlignmentSource("cache", "tying", "allophones"))
    assert values_of(sequences, "classes") == [(10 * (x & 0xFF) + (x >> 26)).tolist() for x in ids]


def test_long_runs_are_expanded_in_parts():
    lengths = [1_500_000, 0, 1_000_000, 3, 1_200_000]
    sequences, report = emissions(
        {f"s{n}": rasr.alignment_entry([n] * size, b"ALIGNEMI") for n, size in enumerate(lengths)}
    )
    found = {tag: (len(data["classes"]), set(np.unique(data["classes"]))) for tag, data in sequences.items()}
    assert found == {f"s{n}": (size, {n}) for n, size in enumerate(lengths) if size}
    assert list(report["excluded"]) == ["s1"]


def packet(head, body):
    return b"ALIGNEMI" + struct.pack("<I", head) + body + rasr.STAMP


@pytest.mark.parametrize(
    ("packets", "expected"),
    [
        ([packet(2**31 + 2, b"\2\4" + b"\5" + struct.pack("<f", 0.3) + b"\6" + struct.pack("<f", 0.7))], [6]),
        ([packet(2**31 + 1, b"\2\4" + b"\5" + struct.pack("<H", 700) + b"\6" + struct.pack("<H", 300))], [5]),
        ([packet(2, struct.pack("<bI", -2, 7)), packet(1, struct.pack("<bIbI", 0, 2, 1, 8))], [7, 7, 8]),
        ([packet(3, struct.pack("<bIbIbI", -2, 7, 0, 5, 1, 8))], "gap"),
        ([packet(1, struct.pack("<bI", -2, 7))], "more items"),
        ([packet(2**31 - 1, struct.pack("<bI", -2, 7))], "'odd'"),
        ([packet(2**31 + 3, b"")], "version 3"),
        ([packet(1, struct.pack("<bI", 1, 1000))], "emission id 1000"),
    ],
)
def test_an_odd_entry_among_many(packets, expected):
    entries = {f"s{n}": rasr.alignment_entry([1, 2, 2], b"ALIGNEMI") for n in range(30)}
    entries = {**dict(list(entries.items())[:15]), "odd": rasr.block("flow-alignment", packets), **entries}
    if isinstance(expected, str):
        with refused("cache", "'odd'", expected):
            emissions(entries)
    else:
        assert values_of(emissions(entries)[0], "classes") == [[1, 2, 2]] * 15 + [expected] + [[1, 2, 2]] * 15


def test_the_tying_gives_the_number_of_classes():
    rasr.write_archive("cache", [("s", rasr.alignment_entry([0], name_of=lambda _: "A{#+#}.0"))])
    text_file("tying", "A{#+#}.0 5\n[SILENCE]{#+#}.0 0\n")
    assert dumped(RasrAlignmentSource("cache", "tying"))[1]["streams"]["classes"]["num_classes"] == 6
    assert dumped(RasrAlignmentSource("cache", "tying", num_classes=9))[1]["streams"]["classes"]["num_classes"] == 9
    text_file("tying", "A{#+#}.0 444527\n")
    with refused("uint16", "444528"):
        dumped(RasrAlignmentSource("cache", "tying", dtype="uint16"))


def test_a_width_that_changes_between_segments():
    rasr.write_archive("cache", [(f"s{n}", rasr.feature_entry(np.zeros((3, n)))) for n in (4, 5)])
    with refused("cache", "'s5'", "width 5", "'s4'"):
        dumped(RasrFeatureSource("cache"))


def test_a_directory_archive_in_a_bundle():
    directory = RASR / "archives/directory"
    sequences, _ = dumped(RasrFeatureSource(text_file("a.bundle", str(directory))))
    assert_same(sequences, {tag: {"features": parts[0]} for tag, parts in fed_features(directory).items() if parts})


def test_bundle_members_are_looked_for_in_the_working_directory_first():
    os.mkdir("lists")
    shutil.copy(CORPUS / "features.cache.1", "lists/a")
    shutil.copy(CORPUS / "features.cache.2", "lists/b")
    shutil.copy(CORPUS / "features.cache.3", "b")
    text_file("lists/inner.bundle", "\ufeff a\r\n\r\nb ")
    assert list(dumped(RasrFeatureSource(text_file("outer.bundle", "lists/inner.bundle")))[0]) == TAGS[:5] + TAGS[9:]
    with refused("loop.bundle", "itself"):
        dumped(RasrFeatureSource(text_file("loop.bundle", "loop.bundle")))
    with refused("gap.bundle", "'absent'"):
        dumped(RasrFeatureSource(text_file("gap.bundle", "b absent")))
