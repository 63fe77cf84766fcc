"""Alignments that the samples do not cover: large batches, rare encodings and faults."""

import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, strategies as st

from i6_hdf_recipes import RasrAlignmentSource
from i6_hdf_recipes.sources.rasr.alignment import Runs, decode_alignment
from i6_hdf_recipes.sources.rasr.allophones import Allophones
from i6_hdf_recipes.sources.rasr.labeler import Labeler
from i6_hdf_recipes.sources.rasr.lockstep import decode_in_lockstep
from tests import rasr_writer as rasr
from tests.helpers import dumped, refused, text_file, values_of


def emissions(entries, num_classes=1000, **options):
    return dumped(RasrAlignmentSource(rasr.write_archive("cache", entries.items()), num_classes=num_classes), **options)


IDS = st.sampled_from([0, 1, 127, 128, 2**14, 2**20 + 1, 2**21, 2**26, 2**28, 15 << 26 | 300])
RUNS = st.lists(st.tuples(IDS, st.sampled_from([1, 1, 1, 2, 127, 128, 129, 300])), min_size=1, max_size=8)


@pytest.mark.slow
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
        ((_, decoded),) = decode_in_lockstep(contents, magic, labeler)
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


@pytest.mark.slow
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
        ([packet(3, struct.pack("<bIbIbI", -2, 7, 0, 5, 1, 8))], "has a gap: expected frame 2, got frame 5"),
        ([packet(1, struct.pack("<bI", -2, 7))], "more items than it counts"),
        ([packet(2**31 - 1, struct.pack("<bI", -2, 7))], "has a gap"),  # The stamp is taken for codes.
        ([packet(3, struct.pack("<bIbIbI", -2, 7, 0, 1, 1, 8))], "labels a frame twice"),
        ([packet(2, struct.pack("<bI", 2, 7))], "cut short or corrupt"),
        ([packet(2**31 + 3, b"")], "version 3 are not supported"),
        ([packet(1, struct.pack("<bI", 1, 1000))], "emission id 1000"),
    ],
)
def test_an_odd_entry_among_many(packets, expected):
    entries = {f"s{n}": rasr.alignment_entry([1, 2, 2], b"ALIGNEMI") for n in range(30)}
    entries = {**dict(list(entries.items())[:15]), "odd": rasr.block("flow-alignment", packets), **entries}
    if isinstance(expected, str):
        with refused(expected, "cache, segment 'odd'"):
            emissions(entries)
    else:
        assert values_of(emissions(entries)[0], "classes") == [[1, 2, 2]] * 15 + [expected] + [[1, 2, 2]] * 15


def numbering(of_state=int):
    return Labeler(of_state, int, Allophones())


@pytest.mark.slow
@pytest.mark.parametrize("magic", [b"AALPHRLE", b"ALIGNEMI"])
def test_many_groups_of_entries_of_very_different_lengths(magic):
    random = np.random.default_rng(0)
    sizes = [1, 31, 32, 33, 64, 127, 128, 20_000] + [900] * 220
    ids = [np.repeat(random.integers(2**21, size=size), random.integers(1, 4, size)) for size in sizes]
    contents = [memoryview(rasr.alignment_entry(each.tolist(), magic, str)) for each in ids]
    groups = list(decode_in_lockstep(contents, magic, numbering()))
    assert len(groups) > 1
    for group, runs in groups:
        np.testing.assert_array_equal(np.repeat(runs.labels, runs.repeats), np.concatenate(ids[group]))
        assert runs.lengths.tolist() == [len(each) for each in ids[group]]


@pytest.mark.slow
@pytest.mark.parametrize("magic", [b"AALPHRLE", b"ALIGNEMI"])
def test_the_fast_path_never_accepts_what_the_plain_one_reads_otherwise(magic):
    """Each byte of the middle entry's body and alphabet is changed in turn, in several ways."""
    good = rasr.alignment_entry([0, 0, 0, 300, 2**26 + 5, 7, 7], magic, "n{}".format)
    labeler, accepted = numbering(lambda name: zlib.crc32(name.encode())), 0
    for position in range(30, len(good) - len(rasr.STAMP)):
        for value in {0, 1, 0xFF, good[position] ^ 1, good[position] ^ 0x80}:
            changed = good[:position] + bytes([value]) + good[position + 1 :]
            contents = [memoryview(entry) for entry in (good, changed, good)]
            ((_, runs),) = decode_in_lockstep(contents, magic, labeler)
            if runs is not None:
                expected = Runs.join([decode_alignment(content, labeler) for content in contents])
                assert [np.asarray(field).tolist() for field in runs] == [np.asarray(f).tolist() for f in expected]
                accepted += 1
    assert accepted > 50


def test_an_entry_that_goes_on_after_its_packet_is_left_to_the_plain_decoder():
    first, second = packet(1, struct.pack("<bI", 1, 7)), packet(1, struct.pack("<bIbI", 0, 1, 1, 8))
    two_blocks = rasr.block("flow-alignment", [first]) + rasr.block("flow-alignment", [second])
    sequences, _ = emissions({f"s{n}": two_blocks for n in range(20)})
    assert values_of(sequences, "classes") == [[7, 8]] * 20


def test_a_label_that_only_another_entrys_alphabet_has():
    entries = {f"s{n}": rasr.alignment_entry([5, 5, 6, 6], name_of="a{{#+#}}.{}".format) for n in range(20)}
    entries["s9"] = rasr.alignment_entry([5, 5], name_of="a{{#+#}}.{}".format).replace(b"\xfe\5", b"\xfe\6")
    text_file("tying", "a{#+#}.5 0\na{#+#}.6 1\n")
    with refused("missing from the embedded alphabet", "segment 's9'"):
        dumped(RasrAlignmentSource(rasr.write_archive("cache", entries.items()), "tying"))


def test_an_alphabet_that_names_an_id_twice_is_left_to_the_plain_decoder():
    pairs = b"\2" + b"\5" + rasr.string("1") + b"\5" + rasr.string("2")
    body = b"AALPHRLE" + struct.pack("<IbI", 2, -2, 5)
    content = memoryview(rasr.block("flow-alignment", [body + pairs + rasr.STAMP]))
    assert [runs for _, runs in decode_in_lockstep([content], b"AALPHRLE", numbering())] == [None]
    assert decode_alignment(content, numbering()).labels.tolist() == [2]
