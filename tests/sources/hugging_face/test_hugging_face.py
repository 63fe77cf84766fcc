"""Corpora that the real ``datasets`` wrote."""

import io
import json
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

from i6_hdf_recipes import DataError, DenseStream, HDFReader, HuggingFaceSource, SparseStream, StringStream, dump_hdf
from tests.fuzz import damage, read_source
from tests.graphs import needs_sisyphus, run_graph
from tests.helpers import dumped, epoch_of, read, refused, stock_epoch, text_file
from tests.planning import planned, written

os.environ["HF_HUB_OFFLINE"] = "1"
datasets = pytest.importorskip("datasets")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")
datasets.disable_progress_bars()
pytestmark = pytest.mark.slow  # Importing datasets takes seconds.
Value, List = datasets.Value, datasets.Sequence

COUNT = 12
TAGS = [f"c/{n}ü" for n in range(COUNT)]
COLUMNS = {
    "text": (Value("string"), ["Tür " * (n % 3) for n in range(COUNT)]),
    "long": (Value("large_string"), [f"line\n{n}" for n in range(COUNT)]),
    "duration": (Value("float64"), [n / 10 for n in range(COUNT)]),
    "count": (Value("int64"), [2**40 + n for n in range(COUNT)]),
    "flag": (Value("bool"), [n % 2 == 0 for n in range(COUNT)]),
    "mood": (datasets.ClassLabel(names=["sad", "glad", "mad"]), [n % 2 for n in range(COUNT)]),
    "roles": (List(datasets.ClassLabel(names=["O", "B"])), [[1, 0, 1][: n % 4] for n in range(COUNT)]),
    "vector": (List(Value("float32"), length=2), [[n, 0.5] for n in range(COUNT)]),
    "pitch": (List(Value("float16")), [np.full(n % 3, n, "f2") for n in range(COUNT)]),
    "frames": (List(List(Value("float32"))), [[[n, 1, 2]] * (n % 3) for n in range(COUNT)]),
    "matrix": (datasets.Array2D((None, 2), "int16"), [[[n, 7]] * (1 + n % 2) for n in range(COUNT)]),
}


def corpus_of(features=None, **columns):
    corpus = datasets.Dataset.from_dict({"id": TAGS[: len(next(iter(columns.values())))], **columns})
    for name, feature in (features or {}).items():
        corpus = corpus.cast_column(name, feature)
    return corpus


@pytest.fixture(scope="module")
def corpus():
    features = datasets.Features(id=Value("string"), **{name: feature for name, (feature, _) in COLUMNS.items()})
    return datasets.Dataset.from_dict({"id": TAGS, **{name: rows for name, (_, rows) in COLUMNS.items()}}, features)


def as_folder(corpus):
    corpus.save_to_disk("corpus", num_shards=min(3, len(corpus)))
    return "corpus"


def as_parquet(corpus):
    corpus.to_parquet("corpus.parquet", batch_size=2)
    return "corpus.parquet"


def as_two_formats(corpus):
    """pyarrow's own file format, compressed, and then Parquet."""
    table = corpus.data.table.slice(0, 5)
    with pa.ipc.new_file("a.arrow", table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write_table(table, 2)
    return ["a.arrow", as_parquet(corpus.select(range(5, len(corpus))))]


def as_arrow_files(corpus):
    return sorted(Path(as_folder(corpus)).glob("*.arrow"))


def as_one_split(corpus):
    datasets.DatasetDict(train=corpus).save_to_disk("splits")
    return "splits"


both_formats = pytest.mark.parametrize("save", [as_folder, as_parquet])


def assert_rows(sequences, numbers):
    assert list(sequences) == [TAGS[number] for number in numbers]
    for number, data in zip(numbers, sequences.values()):
        assert list(data) == list(COLUMNS)
        for name, (_, rows) in COLUMNS.items():
            assert np.ravel(data[name]).tolist() == np.ravel(rows[number]).tolist(), (number, name)


@pytest.mark.parametrize("save", [as_folder, as_parquet, as_two_formats, as_arrow_files, as_one_split])
def test_all_kinds_of_columns(corpus, save):
    result = dump_hdf(HuggingFaceSource(save(corpus)), "out", num_shards=2)
    assert_rows(read(result.files), range(COUNT))
    with HDFReader(result.files) as reader:
        found = {name: (s.kind, s.dtype_name, s.sequence_shape, s.labels) for name, s in reader.streams.items()}
    assert found == {
        "text": ("string", "string", (), None),
        "long": ("string", "string", (), None),
        "duration": ("scalar", "float64", (), None),
        "count": ("scalar", "int64", (), None),
        "flag": ("scalar", "bool", (), None),
        "mood": ("scalar", "int32", (), ("sad", "glad", "mad")),
        "roles": ("sparse", "int32", (None,), ("O", "B")),
        "vector": ("vector", "float32", (2,), None),
        "pitch": ("dense", "float16", (None, 1), None),
        "frames": ("dense", "float32", (None, 3), None),
        "matrix": ("dense", "int16", (None, 2), None),
    }


@both_formats
def test_a_corpus_that_was_selected_and_shuffled(corpus, save):
    changed = corpus.select([1, 3, 4, 8, 9, 11], keep_in_memory=True).shuffle(1, keep_in_memory=True)
    assert_rows(dumped(HuggingFaceSource(save(changed)))[0], [TAGS.index(tag) for tag in changed["id"]])


@both_formats
@pytest.mark.parametrize("numbers", [[0, 2, 3, 7, 11], [11, 2, 3, 0, 7, 6, 1]])
def test_some_rows_in_any_order(corpus, save, numbers):
    segments = text_file("list", "\n".join(TAGS[number] for number in numbers))
    assert_rows(dumped(HuggingFaceSource(save(corpus)), segments=segments, num_shards=2)[0], numbers)


@pytest.mark.parametrize("tag_column", ["id", "count", None])
def test_the_tags_are_those_of_returnns_dataset(corpus, tag_column):
    pytest.importorskip("returnn.datasets.huggingface")
    formats = {"roles": {"dtype": "int64", "shape": [None], "dim": 2, "sparse": True}}
    options = {"dataset_opts": as_folder(corpus), "seq_tag_column": tag_column, "data_format": formats}
    expected = [(tag, data["roles"].tolist()) for tag, data in epoch_of({"class": "HuggingFaceDataset", **options})]
    for path in ("corpus", as_parquet(corpus)):
        sequences, _ = dumped(HuggingFaceSource(path, tag_column, columns=["roles"]), num_shards=2)
        assert [(tag, data["roles"].tolist()) for tag, data in sequences.items()] == expected


@both_formats
def test_fields_labels_and_streams_of_the_user(save):
    pairs = [{"de": "ja", "en": "yes"}, {"de": "nein", "en": "no"}]
    path = save(corpus_of(pair=pairs, ids=[[4, 0], [2]], att=[[[1, 2]], [[3], [4]]], f0=[[0.1], [0.5, 1]]))
    with refused("the column 'pair' of type struct", "columns=[...]", "['pair.de', 'pair.en']"):
        dumped(HuggingFaceSource(path))
    columns = ["pair.de", "ids", "att", DenseStream("f0", (), "float16")]
    sequences, report = dumped(HuggingFaceSource(path, "pair.en", columns=columns, num_classes={"ids": 9}))
    assert {name: np.asarray(value).tolist() for name, value in sequences["no"].items()} == {
        "pair.de": "nein",
        "ids": [2],
        "att": [[3], [4]],
        "f0": [0.5, 1],
    }
    assert report["streams"]["ids"]["num_classes"] == 9
    assert report["counts"] == {"values of 'f0' rounded to float16": 1}
    with refused("label 4 is not in 0..2", TAGS[0]):
        dumped(HuggingFaceSource(path, columns=["ids"], num_classes={"ids": 3}))
    for stream in (StringStream("ids"), SparseStream("att", 5), SparseStream("pair.de", 5)):
        with refused("does not fit", stream.name):
            dumped(HuggingFaceSource(path, columns=[stream]))


def test_a_column_that_is_named_feature_and_ids_of_fixed_length():
    features = {"label": datasets.ClassLabel(names=["a", "b"]), "ids": List(Value("int32"), length=2)}
    path = as_folder(corpus_of(features, feature=[0.5], label=[1], ids=[[3, 4]]))
    streams = dumped(HuggingFaceSource(path, num_classes={"ids": 7}))[1]["streams"]
    assert [stream.get("num_classes") for stream in streams.values()] == [None, 2, 7]


def test_a_frame_size_that_changes_after_the_examples():
    rows = [[[1, 2]]] * 20 + [[[1, 2, 3]]]
    path = as_folder(datasets.Dataset.from_dict({"x": rows}))
    with refused("a list of 3 values where the stream has 2", "'seq-20'", "DenseStream('x', (None,))"):
        dumped(HuggingFaceSource(path, None))
    sequences, _ = dumped(HuggingFaceSource(path, None, columns=[DenseStream("x", (None,), "int8")]))
    assert [data["x"].tolist() for data in sequences.values()] == rows


def test_files_that_other_programs_wrote():
    table = pa.table({"id": pa.array(["a", "b"]).dictionary_encode(), "x": pa.array(["u", "u"]).dictionary_encode()})
    pq.write_table(table, "a.parquet")
    with pa.ipc.new_stream("a.arrow", table.schema) as writer:
        writer.write_table(table, 1)
    for path in ("a.parquet", "a.arrow"):
        assert dumped(HuggingFaceSource(path), num_shards=2)[0] == {"a": {"x": "u"}, "b": {"x": "u"}}


# Refusals


@both_formats
@pytest.mark.parametrize(
    ("rows", "feature"),
    [
        (["a", None, "c"], None),
        ([1.5, None, 2], None),
        ([[1], None, [2, 3]], None),
        ([[[1, 2]], [[3, 4], [5, None]], []], None),
        ([1, -1, 0], datasets.ClassLabel(names=["a", "b"])),
    ],
)
def test_nulls(save, rows, feature):
    path = save(corpus_of(feature and {"x": feature}, x=rows, y=[7, 8, 9]))
    with refused("it has a null", f"sequence {TAGS[1]!r}, column 'x'", "on_null='exclude'", "corpus"):
        dumped(HuggingFaceSource(path))
    assert len(dumped(HuggingFaceSource(path, columns=["y"]))[0]) == 3
    for numbers in ([0, 1, 2], [1, 2, 0]):
        segments = text_file("list", "\n".join(TAGS[number] for number in numbers))
        sequences, report = dumped(HuggingFaceSource(path, on_null="exclude"), segments=segments)
        found = [(np.ravel(data["x"]).tolist(), data["y"]) for data in sequences.values()]
        assert found == [(np.ravel(rows[number]).tolist(), 7 + number) for number in numbers if number != 1]
        assert report["excluded"] == {TAGS[1]: "null in column 'x'"}


def test_tags_that_repeat_or_are_missing():
    path = as_folder(datasets.Dataset.from_dict({"id": [7, 8, 7], "name": ["a", None, "c"], "x": [0.5, 1, 2]}))
    with refused("the tag '7' occurs twice", "on_repeated", "tag_column"):
        dumped(HuggingFaceSource(path, columns=["x"]))
    assert dumped(HuggingFaceSource(path, columns=["x"], on_repeated="first"))[0] == {"7": {"x": 0.5}, "8": {"x": 1}}
    assert list(dumped(HuggingFaceSource(path, columns=["x"], on_repeated="number"))[0]) == ["7-0", "8", "7-1"]
    Path("wanted").write_text("8\n")  # A tag that is not wanted may repeat, as in every source.
    assert dumped(HuggingFaceSource(path, columns=["x"]), segments="wanted")[0] == {"8": {"x": 1}}
    for column, fault in {"name": "row 0: its 'name' is null", "x": "cannot give tags", "y": "no column 'y'"}.items():
        with refused(fault, "tag_column=None"):
            dumped(HuggingFaceSource(path, column, columns=["x"]))


@pytest.mark.parametrize(
    ("rows", "feature"),
    [([["a"]], None), ([b"a"], None), ([None], None), ([{"bytes": b"a", "path": None}], datasets.Image(decode=False))],
)
def test_a_column_that_cannot_be_stored(rows, feature):
    path = as_folder(corpus_of(feature and {"x": feature}, x=rows, y=[1]))
    with refused("the column 'x' of type", "cannot be stored", "columns=[...]"):
        dumped(HuggingFaceSource(path))
    assert dumped(HuggingFaceSource(path, columns=["y"]))[0] == {TAGS[0]: {"y": 1}}


def test_files_whose_columns_differ():
    for name in ("ab", "ba"):
        corpus_of({"x": datasets.ClassLabel(names=list(name))}, x=[0]).to_parquet(name)
    corpus_of({"x": datasets.ClassLabel(names=list("ab"))}, x=[0], y=[1]).to_parquet("more")
    for other, detail in {"ba": "('b', 'a')", "more": "'y' (int64)"}.items():
        with refused("differ in", other, detail):
            dumped(HuggingFaceSource(["ab", other], None))


def test_folders_that_are_no_split(corpus):
    datasets.DatasetDict(train=corpus, dev=corpus.select([3])).save_to_disk("all")
    with refused("all holds 2 splits", "all/train, all/dev"):
        dumped(HuggingFaceSource("all"))
    assert_rows(dumped(HuggingFaceSource("all/dev"))[0], [3])
    with refused("not a name on the Hub", "someone/corpus"):
        dumped(HuggingFaceSource("someone/corpus"))
    os.remove("all/dev/data-00000-of-00001.arrow")
    with refused("names", "data-00000-of-00001.arrow, which does not exist"):
        dumped(HuggingFaceSource("all/dev"))
    text_file("all/dev/state.json", json.dumps({"_indices_data_files": [{"filename": "indices.arrow"}]}))
    with refused("flatten_indices()"):
        dumped(HuggingFaceSource("all/dev"))
    text_file("all/dev/state.json", "{")
    with refused("state.json is not as save_to_disk writes it"):
        dumped(HuggingFaceSource("all/dev"))
    os.remove("all/dev/state.json")
    with refused("has no state.json", "a list of the Parquet or Arrow files"):
        dumped(HuggingFaceSource("all/dev"))


@pytest.mark.parametrize(
    "options",
    [{"path": []}, {"columns": []}, {"columns": ["a", "a"]}, {"on_null": "skip"}, {"num_classes": 5}, {"dtype": "i4"}],
)
def test_bad_options_are_refused_at_once(options):
    with pytest.raises(DataError):
        HuggingFaceSource(**{"path": "corpus", **options})


def test_a_stream_that_ends_between_two_batches(corpus):
    table = corpus.data.table
    with pa.OSFile("a.arrow", "wb") as file:
        pa.ipc.new_stream(file, table.schema).write_table(table.slice(0, 4))  # Its writer was killed here.
        shutil.copy("a.arrow", "cut.arrow")
    with refused("its end is missing", "cut.arrow"):
        dumped(HuggingFaceSource("cut.arrow"))


@pytest.mark.parametrize("save", [as_arrow_files, as_parquet])
def test_a_damaged_file_gives_a_result_or_an_error_that_names_it(corpus, save):
    path, refusals = np.ravel(save(corpus))[0], 0
    original = Path(path).read_bytes()
    for seed in range(30):
        text_file("damaged", damage(original, random.Random(seed)))
        try:
            read_source(HuggingFaceSource("damaged"))
        except DataError as error:
            assert "damaged" in str(error), seed
            refusals += 1
    assert refusals > 8


# What is read


def spoil(path, old):
    """Damage a value, in a way that passes the file's seal."""
    status, content = os.stat(path), Path(path).read_bytes()
    assert old in content
    text_file(path, content.replace(old, b"\xff" * len(old)))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_the_plan_reads_only_the_tags_and_a_shard_only_its_rows(name):
    corpus = corpus_of(text=["first", "second", "third", "fourth"])
    pq.write_table(corpus.data.table, "a.parquet", 2, compression="none", write_statistics=False)
    corpus.save_to_disk("corpus")
    shutil.copy("corpus/data-00000-of-00001.arrow", "a.arrow")
    spoil(name, b"second")
    recipe, shards = planned(HuggingFaceSource(name), 2)
    assert [data["text"] for data in written(recipe, shards[1]).values()] == ["third", "fourth"]
    with refused("is damaged", name):
        written(recipe, shards[0])


def test_a_shard_depends_on_its_own_files(corpus):
    _, shards = planned(HuggingFaceSource(as_folder(corpus)), 3)
    assert sorted(map(os.path.basename, shards[1].inputs)) == ["data-00001-of-00003.arrow", "state.json"]


# Audio


def samples_of(number, channels=1):
    return (np.sin(np.arange(1600 + 100 * number)[:, None] * (0.1 + np.arange(channels))) * 9000).astype(np.int16)


def encoded(number, container, rate=16000, channels=1):
    file = io.BytesIO()
    soundfile.write(file, samples_of(number, channels), rate, format=container)
    return file.getvalue()


def audio_corpus(contents, rate=None):
    rows = [row if isinstance(row, (dict, type(None))) else {"bytes": row, "path": "unused"} for row in contents]
    return corpus_of({"audio": datasets.Audio(rate, decode=False)}, audio=rows, text=["a"] * len(rows))


@both_formats
@pytest.mark.parametrize("container", ["OGG", "FLAC"])
def test_audio_is_copied(save, container):
    files = [encoded(number, container) for number in range(4)]
    source = HuggingFaceSource(save(audio_corpus(files, 16000)))
    result = dump_hdf(source, "out", num_shards=2)
    stored = stock_epoch("HDFDataset", result.files)
    assert [data["audio"].tobytes() for data in stored.values()] == files
    assert [len(data["audio"]) for data in read(result.files).values()] == [1600, 1700, 1800, 1900]
    assert result.report["streams"]["audio"]["sample_rate"] == 16000
    result = dump_hdf(source, "other_order", segments=text_file("list", f"{TAGS[2]}\n{TAGS[0]}"))
    assert [data["audio"].tobytes() for data in stock_epoch("HDFDataset", result.files).values()] == files[2::-2]


@pytest.mark.parametrize("containers", [["WAV", "WAV"], ["FLAC", "WAV"], ["MP3", "MP3"], ["OGG", "WAV"]])
def test_other_audio_is_decoded_without_loss(containers):
    files = [encoded(number, container, channels=2) for number, container in enumerate(containers)]
    sequences, _ = dumped(HuggingFaceSource(as_folder(audio_corpus(files))))
    for file, data in zip(files, sequences.values()):
        expected, _ = soundfile.read(io.BytesIO(file), dtype=data["audio"].dtype.name)
        np.testing.assert_allclose(data["audio"], expected, rtol=0, atol=1e-5)
    assert data["audio"].dtype == ("int16" if set(containers) <= {"WAV", "FLAC"} else "float32")


def test_a_relative_path_that_fits_two_recordings():
    os.mkdir("dev")
    text_file("1.wav", encoded(1, "WAV"))
    text_file("dev/1.wav", encoded(2, "WAV"))
    os.rename(as_parquet(audio_corpus([{"bytes": None, "path": "1.wav"}])), "dev/corpus.parquet")
    with refused("'1.wav' may mean", "dev/1.wav"):
        dumped(HuggingFaceSource("dev/corpus.parquet"))


@pytest.mark.parametrize("feature", [{"mono": True}, {"num_channels": 1}, {"mono": False}, {}])
def test_a_corpus_that_asks_for_mono_is_mixed_down(feature):
    soundfile.write(file := io.BytesIO(), np.int16([[16384, 0], [-8192, -8192]]), 8000, format="FLAC")
    # The first spelling is that of datasets 3.
    metadata = {"huggingface": json.dumps({"info": {"features": {"audio": {"_type": "Audio", **feature}}}})}
    table = pa.table({"id": ["a"], "audio": [{"bytes": file.getvalue(), "path": "a.flac"}]}, metadata=metadata)
    pq.write_table(table, "corpus.parquet")
    expected = [[0.25], [-0.25]] if any(feature.values()) else [[16384, 0], [-8192, -8192]]
    assert dumped(HuggingFaceSource("corpus.parquet"))[0]["a"]["audio"].tolist() == expected


def test_audio_that_has_only_a_path():
    for number in (1, 2, 3):
        text_file(f"{number}.wav", encoded(number, "WAV"))
    paths = [{"bytes": None, "path": path} for path in (os.path.abspath("1.wav"), "2.wav", "3.wav")]
    source = HuggingFaceSource(as_parquet(audio_corpus([encoded(0, "WAV"), *paths])))
    sequences, _ = dumped(source)
    assert [data["audio"].tolist() for data in sequences.values()] == [samples_of(n).tolist() for n in range(4)]
    _, shards = planned(source, 2)
    assert sorted(map(os.path.relpath, shards[1].inputs)) == ["2.wav", "3.wav", "corpus.parquet"]
    os.remove("2.wav")
    with refused("2.wav: it does not exist", TAGS[2], "on_unreadable='exclude'"):
        dumped(source)


@both_formats
def test_audio_that_is_damaged_or_null(save):
    good = encoded(0, "OGG")
    path = save(audio_corpus([good[:-9], None, good]))
    with refused("on_unreadable='exclude'", TAGS[0], "column 'audio'"):
        dumped(HuggingFaceSource(path, on_null="exclude"))
    with refused("on_null='exclude'", TAGS[1]):
        dumped(HuggingFaceSource(path, on_unreadable="exclude"))
    sequences, report = dumped(HuggingFaceSource(path, on_null="exclude", on_unreadable="exclude"))
    assert (list(sequences), list(report["excluded"])) == (TAGS[2:3], TAGS[:2])
    path = save(audio_corpus([good, good[:-9], encoded(1, "OGG")]))
    sequences, _ = dumped(HuggingFaceSource(path, on_unreadable="exclude"))
    assert {tag: len(data["audio"]) for tag, data in sequences.items()} == {TAGS[0]: 1600, TAGS[2]: 1700}


@pytest.mark.parametrize("container", ["OGG", "FLAC"])
def test_mixed_sample_rates(container):
    path = as_folder(audio_corpus([encoded(0, container), encoded(0, container, 8000)]))
    with refused("it has 8000 Hz", "16000 Hz", "sample_rate", TAGS[1]):
        dumped(HuggingFaceSource(path))
    sequences, _ = dumped(HuggingFaceSource(path, sample_rate=8000))
    assert [len(data["audio"]) for data in sequences.values()] == [800, 1600]
    _, report = dumped(HuggingFaceSource(path), segments=text_file("list", TAGS[1]))
    assert report["streams"]["audio"]["sample_rate"] == 8000


def test_audio_that_datasets_would_resample():
    path = as_folder(audio_corpus([encoded(0, "FLAC", 48000)], 16000))
    with refused("has 48000 Hz, but the corpus asks for 16000 Hz", "sample_rate"):
        dumped(HuggingFaceSource(path))
    assert len(dumped(HuggingFaceSource(path, sample_rate=48000))[0][TAGS[0]]["audio"]) == 1600


@needs_sisyphus
def test_in_a_job_whose_tasks_do_not_import_datasets(corpus):
    as_folder(corpus)
    text_file("list", "\n".join(reversed(TAGS)))
    assert_rows(read(run_graph(Path(__file__).parent / "graph_files/hugging_face.py")), range(COUNT)[::-1])
