"""Every RASR-written sample gives the values that were fed into it, or a plain refusal."""

import contextlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import DataWarning, RasrAlignmentSource, RasrFeatureSource, TextFile
from tests.helpers import CART, CORPUS, RASR, assert_same, dumped, fed_features, read, refused, text_file, values_of

REFUSALS = {
    "features/mixed_datatypes.cache": "the datatype changes from",
    "features/ragged_f32.cache": "the width of its vectors changes",
    "features/other_datatypes.cache": "dump the two kinds separately",
    "archives/no_table_reopened.cache": "has no table",
    "archives/no_entries.cache": "holds no features",
    "alignments/time_gaps.cache": "the alignment has a gap",
    "alignments/two_packets.cache": "labels a frame twice",
    "alignments/weighted.cache": "the alignment has a gap",
    "alignments/weighted_alphabet.cache": "the alignment has a gap",
}
CACHES = sorted(str(path.relative_to(RASR))[:-5] for path in RASR.glob("*/*.json") if path.name != "labels.json")
TYINGS = {
    "many_states": RASR / "models/many_states.state-tying",
    "non_ascii": RASR / "models/non_ascii.state-tying.utf8",
}


def description(name):
    return json.loads((RASR / f"{name}.json").read_text(encoding="utf-8"))


def tying_of(name):
    return next((path for word, path in TYINGS.items() if word in name), CART)


def source_of(name):
    if "alignment" not in name:
        return RasrFeatureSource(RASR / name, name="x", encoding="latin-1" if "latin1" in name else "utf-8")
    allophones = description(name).get("allophone_file")
    classes = 12_001 if "emission" in name else None
    return RasrAlignmentSource(
        RASR / name, tying_of(name), allophones and RASR / allophones, name="x", num_classes=classes
    )


def fed_values(name):
    if "alignment" not in name:
        join = np.concatenate if "s16" in name else np.array
        arrays = {tag: join(parts[0]) if parts else [] for tag, parts in fed_features(RASR / name).items()}
        return {tag: np.reshape(array, (len(array), -1)) if len(array) else [] for tag, array in arrays.items()}
    tying = dict(line.split() for line in tying_of(name).read_text(encoding="utf-8").splitlines())
    values = {}
    for segment in description(name)["segments"]:
        frames = {}
        for packet in [packet for part in segment["content"] for packet in part["packets"]]:
            states = zip(packet.get("allophone", ()), packet.get("state", ()))
            labels = packet["id"] if packet["magic"] == "ALIGNEMI" else [int(tying[f"{a}.{s}"]) for a, s in states]
            for time, weight, label in zip(packet["time"], packet["weight"], labels):
                frames.setdefault(time, []).append((weight, label))
        values[segment["name"]] = [max(items, key=lambda item: item[0])[1] for items in frames.values()]
    return values


def expected_warning(name):
    pattern = {"no_table": "no table", "overlap.bundle": "last member", "special_values": "NaN"}
    match = next((text for word, text in pattern.items() if word in name), None)
    return pytest.warns(DataWarning, match=match) if match else contextlib.nullcontext()


def wanted_of(name):
    """An archive without a table is read only for a list of segments."""
    return text_file("list", "\n".join(fed_values(name))) if "no_table" in name else None


def test_all_samples_are_covered():
    files = {
        str(path.relative_to(RASR)) for path in RASR.glob("*/*.cache*") if path.suffix not in (".json", ".npz", ".gz")
    }
    assert set(REFUSALS) < files < set(CACHES)


@pytest.mark.parametrize(
    "name", [name for name in CACHES if name not in REFUSALS and name != "alignments/emission_ids_weighted.cache"]
)
def test_values(name):
    expected = fed_values(name)
    with expected_warning(name):
        sequences, report = dumped(source_of(name), segments=wanted_of(name))
    assert list(report["excluded"]) == [tag for tag, values in expected.items() if not len(values)]
    if not description(name).get("ordered", True):
        assert sorted(sequences) == sorted(expected)
        expected = {tag: expected[tag] for tag in sequences}
    assert_same(sequences, {tag: {"x": values} for tag, values in expected.items() if len(values)})


@pytest.mark.parametrize(("name", "fault"), REFUSALS.items())
def test_refusals(name, fault):
    with refused(fault, name):
        dumped(source_of(name))
    assert not list(Path().iterdir())


@pytest.mark.parametrize("name", ["weighted", "weighted_alphabet", "emission_ids_weighted", "time_gaps"])
def test_each_segment_with_weights_or_gaps(name):
    name = f"alignments/{name}.cache"
    for segment in description(name)["segments"]:
        tag, times = segment["name"], segment["content"][0]["packets"][0]["time"]
        frames = sorted(set(times))
        if frames == list(range(len(frames))) and ("weighted" in name or times == frames):
            sequences, report = dumped(source_of(name), segments=text_file("segments", tag))
            assert values_of(sequences, "x") == [fed_values(name)[tag]]
            assert sum(report["counts"].values()) == sum(times.count(frame) > 1 for frame in frames)
        else:
            with refused("expected frame", name, tag):
                dumped(source_of(name), segments=text_file("segments", tag))


def test_the_remains_of_an_old_table_are_no_segment():
    name = "archives/no_table_reopened.cache"
    expected = fed_values(name)
    for width in (2, 4):
        tags = [tag for tag in expected if expected[tag].shape[1] == width]
        segments = text_file("segments", "\n".join(tags + description(name)["lost"]))
        with expected_warning(name):
            sequences, report = dumped(source_of(name), segments=segments, on_missing="exclude")
        assert_same(sequences, {tag: {"x": expected[tag]} for tag in tags})
        assert list(report["excluded"]) == description(name)["lost"]
        assert "has no table" in report["warnings"][0]


def test_each_rare_datatype():
    name = "features/other_datatypes.cache"
    for segment in description(name)["segments"]:
        tag, datatype = segment["name"], segment["content"][0]["datatype"]
        if datatype in ("string", "matrix-f32", "aggregate-vector-f32"):
            with refused(f"{datatype!r} is not supported", tag):
                dumped(source_of(name), segments=text_file("segments", tag))
        else:
            expected = np.array(fed_features(RASR / name)[tag][0])
            sequences, _ = dumped(source_of(name), segments=text_file("segments", tag))
            assert_same(sequences, {tag: {"x": expected}})
            assert sequences[tag]["x"].dtype == expected.dtype


def test_embedded_names_outrank_the_allophone_file():
    name = "alignments/alphabet_other_order.cache"
    for allophones in (None, CORPUS / "allophones"):
        sequences, _ = dumped(RasrAlignmentSource(RASR / name, CART, allophones))
        assert values_of(sequences, "classes") == list(fed_values(name).values())


def test_files_that_are_not_utf_8_need_their_encoding(cli):
    name = "alignments/non_ascii_phonemes.cache"
    tying, allophones = RASR / "models/non_ascii.state-tying.latin1", RASR / "models/non_ascii.allophones"
    expected = list(fed_values(name).values())
    with refused("TextFile", f"{tying}, line "):
        dumped(RasrAlignmentSource(RASR / name, tying, allophones))
    sequences, _ = dumped(RasrAlignmentSource(RASR / name, TextFile(tying, "latin-1"), allophones))
    assert values_of(sequences, "classes") == expected

    shutil.copy(RASR / name, "\u0142")
    bundle = text_file("a.bundle", "\u0142".encode("iso-8859-2"))
    with refused("TextFile", "a.bundle, line 1"):
        dumped(RasrAlignmentSource(bundle, TYINGS["non_ascii"], allophones))
    allophones = text_file("allophones", allophones.read_text(encoding="utf-8").encode("utf-16-le"))
    cli(
        "dump-rasr",
        "out",
        f"--alignment=TextFile('{bundle}', encoding='iso-8859-2')",
        f"--state-tying=classes=TextFile('{tying}', 'latin-1')",
        f"--allophones=TextFile('{allophones}', 'utf-16-le')",
    )
    assert values_of(read("out"), "classes") == expected


def test_emission_ids_need_no_tying_but_their_number_of_classes():
    name = "alignments/emission_ids.cache"
    expected = list(fed_values(name).values())
    largest = max(map(max, expected))
    with refused(f"the largest is {largest}", "num_classes", name):
        dumped(RasrAlignmentSource(RASR / name))
    assert values_of(dumped(RasrAlignmentSource(RASR / name, num_classes=largest + 1))[0], "classes") == expected
    with refused("but there are 3 classes; raise num_classes", name):
        dumped(RasrAlignmentSource(RASR / name, num_classes=3))


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            RasrFeatureSource(RASR / "archives/latin1_names.cache"),
            ["is not utf-8; set the option encoding", "latin1_names"],
        ),
        (RasrFeatureSource(CORPUS / "alignment.cache.1"), ["it holds an alignment, not features", "alignment.cache.1"]),
        (RasrFeatureSource(CORPUS / "segments"), ["is not a RASR cache", "segments"]),
        (RasrFeatureSource(CORPUS), ["it is a whole cache"]),
        (
            RasrFeatureSource([CORPUS / "features.cache.1", CORPUS / "features.cache.bundle"]),
            ["is passed twice", "features.cache.1"],
        ),
        (RasrFeatureSource("a.cache"), ["does not exist", "a.cache"]),
        (
            RasrFeatureSource([RASR / f"archives/overlap.cache.{n}" for n in (1, 2)]),
            ["is in both", "overlap.cache.1 and", "overlap.cache.2"],
        ),
        (
            RasrAlignmentSource(CORPUS / "features.cache.1", CART),
            ["not an alignment; pass this cache as features", "features.cache.1"],
        ),
        (RasrAlignmentSource(CORPUS / "alignment.cache.1"), ["pass a state tying", "train/rec00/1"]),
        (RasrAlignmentSource(RASR / "alignments/viterbi.cache", CART), ["has no embedded alphabet", "viterbi.cache"]),
        (
            RasrAlignmentSource(CORPUS / "alignment.cache.1", TYINGS["non_ascii"]),
            ["dump the tying with all allophones", "train/rec00/1"],
        ),
        (
            RasrAlignmentSource(CORPUS / "alignment.cache.1", CORPUS / "lexicon.xml"),
            ["expected an allophone state and a class", "lexicon.xml, line 1", "CART"],
        ),
        (RasrAlignmentSource(CORPUS / "alignment.cache.1", CART, num_classes=5), ["num_classes is 5, but", "has 57"]),
    ],
)
def test_mistakes(source, words):
    with refused(*words):
        dumped(source)
