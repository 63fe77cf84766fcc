import io

import numpy as np
import pytest

from i6_hdf_recipes import (
    DenseStream,
    DurationSource,
    EncodedAudioStream,
    HDFSource,
    LengthMatch,
    Numbers,
    SparseStream,
    StringStream,
    TextSource,
    TransformedSource,
    dump_hdf,
)
from tests.helpers import ListSource, dumped, read, refused, stock_epoch, text_file, values_of, write

TWO = ListSource([SparseStream("y", 4)], {"a": {"y": [1, 1, 2]}, "empty": {"y": []}, "b": {"y": [2, 3]}})


def test_a_function_sees_one_sequence_at_a_time():
    def collapse(tag, data):
        labels = data["y"]
        return {"z": labels[np.diff(labels, prepend=-1) != 0]} if len(labels) else None

    sequences, report = dumped(TransformedSource(TWO, collapse, SparseStream("z", 4)))
    assert values_of(sequences, "z") == [[1, 2], [2, 3]]
    assert report["excluded"] == {"empty": "left out by collapse"}
    with refused("label 4 is not in", "'b'", "'y'"):
        dumped(TransformedSource(TWO, lambda tag, data: {"y": data["y"] + 1}))
    with refused("raised IndexError", "'empty'"):
        dumped(TransformedSource(TWO, lambda tag, data: {"y": [data["y"][0]]}))
    with refused("gave a str", "'a'"):
        dumped(TransformedSource(TWO, lambda tag, data: tag))


def test_durations_end_with_their_sequence(cli):
    assert values_of(dumped(DurationSource(TWO, "y"))[0], "durations") == [[[1, 2], [2, 1]], [], [[2, 1], [3, 1]]]
    cli("dump-durations", "out", write("a.hdf", [SparseStream("classes", 2, "uint8")], {"s": {"classes": [1] * 300}}))
    assert values_of(read("out"), "durations") == [[[1, 300]]]
    with refused("no stream 'classes' with one label per frame"):
        dumped(DurationSource(TWO))


def test_a_function_whose_results_are_rounded():
    halves = ListSource([DenseStream("x", 1, "float16")], {"a": {"x": [[3], [1], [2]]}})

    def third(tag, data):
        return {"x": data["x"].astype("float32") / 3}

    assert dumped(TransformedSource(halves, third))[1]["counts"] == {"values of 'x' rounded to float16": 2}
    sequences, report = dumped(TransformedSource(halves, third, DenseStream("x", 1)))
    assert (sequences["a"]["x"][1, 0], report["counts"]) == (np.float32(1 / 3), {})


def test_a_source_that_learns_its_streams_can_be_transformed():
    learning = ListSource(None, {"a": None, "b": {"x": [[1.0, 2.0]]}})
    sequences, report = dumped(TransformedSource(learning, lambda tag, data: {"x": 2 * data["x"]}))
    assert (values_of(sequences, "x"), list(report["excluded"])) == ([[[2, 4]]], ["a"])


@pytest.mark.parametrize(("codec", "counts"), [("flac", []), ("ogg", [1])])
def test_encoded_audio_is_copied_unless_a_function_changes_it(codec, counts):
    file = io.BytesIO()
    pytest.importorskip("soundfile").write(file, np.sin(np.arange(800) / 9) / 2, 8000, format=codec)
    stream = EncodedAudioStream("x", codec=codec, sample_rate=8000)
    stored = HDFSource(write("a.hdf", [stream], {tag: {"x": file.getvalue()} for tag in "ab"}))

    def halve_b(tag, data):
        data["x"] //= 2 if tag == "b" else 1
        return {"y": data["x"]}

    copied = stock_epoch("HDFDataset", dump_hdf(stored, "copied").files)
    assert copied["a"]["x"].tobytes() == copied["b"]["x"].tobytes() == file.getvalue()
    result = dump_hdf(TransformedSource(stored, halve_b, stream.renamed("y")), "out")
    changed = stock_epoch("HDFDataset", result.files)
    assert changed["a"]["y"].tobytes() == file.getvalue() != changed["b"]["y"].tobytes()
    assert list(result.report["counts"].values()) == counts


def test_strings_pass_a_function_and_length_matching():
    sequences = {"a": {"text": "grüß", "x": [1.0] * 3, "y": [1.0] * 2}, "b": {"text": "", "x": [1.0], "y": [1.0] * 9}}
    source = TransformedSource(ListSource(None, sequences), lambda _, data: {**data, "text": data["text"].upper()})
    found, report = dumped(source, match_lengths=LengthMatch("x", "y", tolerance=1, on_mismatch="exclude"))
    assert (list(found), found["a"]["text"], len(found["a"]["x"])) == (["a"], "GRÜSS", 2)
    assert report["streams"]["text"]["kind"] == "string"
    with refused("cannot match the length of 'text'"):
        dumped(source, match_lengths=LengthMatch("text", "y"))
    spelled = TransformedSource(TWO, lambda _, data: {"text": str(data["y"])}, StringStream("text"))
    assert dumped(spelled)[0]["b"] == {"text": "[2 3]"}


@pytest.mark.parametrize(
    ("line", "options", "fault"),
    [
        ("1 260", {"dtype": "uint8"}, "260 does not fit into uint8"),
        ("1.2 1.7", {}, "1.2 is not a whole number"),
    ],
)
@pytest.mark.parametrize("derived", [lambda source: TransformedSource(source, lambda _, data: data), DurationSource])
def test_values_that_the_inner_stream_cannot_hold_are_refused(derived, line, options, fault):
    source = TextSource(Numbers("classes", text_file("a.txt", f"0\n{line}\n"), "sequence", num_classes=100, **options))
    with refused(fault, "'line-1'", "'classes'"):
        dumped(derived(source))


def test_a_function_may_mend_labels_that_are_out_of_range():
    source = HDFSource(write("a.hdf", [SparseStream("y", 9)], {"a": {"y": [1, 8]}}), num_classes={"y": 4})
    sequences, _ = dumped(TransformedSource(source, lambda _, data: {"y": data["y"].clip(0, 3)}))
    assert values_of(sequences, "y") == [[1, 3]]


def test_results_that_the_given_streams_round_are_counted():
    source = TransformedSource(TWO, lambda _, data: {"x": data["y"][:, None] / 3}, DenseStream("x", 1, "float16"))
    assert dumped(source)[1]["counts"] == {"values of 'x' rounded to float16": 4}
