"""HDFData: any HDF files in a config."""

import json
import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from returnn.__main__ import load_data
from returnn.config import Config
from returnn.datasets import init_dataset
from returnn.datasets.hdf import SimpleHDFWriter
from returnn.datasets.meta import MetaDataset
from returnn.tensor import TensorDict

from example_configs.checkouts import find_minireturnn
from i6_hdf_recipes import DenseStream, ScalarStream, SparseStream
from tests.graphs import (
    assert_messages,
    config_of,
    evaluate,
    in_new_folder,
    needs_i6_core,
    needs_minireturnn,
    needs_sisyphus,
    python,
    run_graph,
)
from tests.helpers import LABELS, TAGS, assert_same, epoch_of, fed_corpus, refused, write, write_simple
from tests.warm import warm_workers

GRAPHS = Path(__file__).parent / "graph_files"
MONOPHONES = {tag: np.array(LABELS[tag]["tied"]["monophone"], "int32") for tag in TAGS}
MATRIX = np.arange(6, dtype="float32").reshape(2, 3)
JOINED = {tag: {"features": data["features"], "classes": MONOPHONES[tag]} for tag, data in fed_corpus().items()}


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    """The files of the configs in any_files.py. Its foreign files hold the monophones, backwards, with no dim."""
    with in_new_folder(tmp_path_factory):
        for name, tags in (("a.hdf", TAGS[:5:-1]), ("b.hdf", TAGS[5::-1])):
            write_simple(name, {tag: {"data": MONOPHONES[tag]} for tag in tags}, dim=None, ndim=1)
        unchecked = {"s": {"features": np.zeros((3, 16)), "classes": [1, 2]}}
        write("unchecked.hdf", [DenseStream("features", 16), SparseStream("classes", 57)], unchecked)
        return run_graph(GRAPHS / "any_files.py", warm_workers())


def train_set_of(path):
    """As RETURNN builds it, with the options that it takes from the rest of the config."""
    config = Config()
    config.load_file(path)
    return load_data(config, 0, "train")[0]


def tags_of(dataset, epoch=1):
    return [tag for tag, _ in epoch_of(dataset, epoch)]


def templates_of(path):
    templates = TensorDict()
    templates.update(config_of(path)["extern_data"], auto_convert=True)
    return templates.data


def sharing_of(path):
    """The groups of streams that have one time dim."""
    groups = {}
    for name, template in sorted(templates_of(path).items()):
        groups.setdefault(template.dims[1], []).append(name)
    return sorted(groups.values())


@needs_i6_core
@pytest.mark.parametrize("name", ["fast", "hdf", "nextgen", "v2", "nested", "chosen_later"])
def test_a_join_gives_the_values_and_dims_of_both_sides(configs, name):
    assert_same(epoch_of(config_of(configs[name])["train"]), JOINED)
    templates = templates_of(configs[name])
    assert {key: (data.shape, data.dim, data.sparse, data.dtype) for key, data in templates.items()} == {
        "features": ((None, 16), 16, False, "float32"),
        "classes": ((None,), 19, True, "int32"),
    }


@needs_i6_core
def test_only_the_stock_readers_need_a_meta_dataset(configs):
    assert type(train_set_of(configs["fast"])).__name__ == "FastHDFDataset"
    for name, inner in (("hdf", "HDFDataset"), ("nextgen", "NextGenHDFDataset")):
        assert isinstance(train_set_of(configs[name]), MetaDataset)
        assert [dataset["class"] for dataset in config_of(configs[name])["train"]["datasets"].values()] == [inner] * 2
    assert type(train_set_of(configs["stock_meta"])).__name__ == "ControlledMetaDataset"  # It checks the tags.


@needs_i6_core
def test_two_streams_swap_their_names(configs):
    swapped = {tag: {"features": data["classes"], "classes": data["features"]} for tag, data in fed_corpus().items()}
    assert_same(epoch_of(config_of(configs["dump_renamed"])["train"]), swapped)
    assert templates_of(configs["dump_renamed"])["features"].dim == 57


@needs_i6_core
def test_the_first_side_decides_the_sequences_even_if_it_gives_no_stream(configs):
    expected = [(tag, {"data": MONOPHONES[tag]}) for tag in TAGS]
    assert_same(epoch_of(config_of(configs["only_joined_hdf"])["train"]), expected)
    by_length = sorted(expected, key=lambda pair: len(pair[1]["data"]))
    assert_same(epoch_of(config_of(configs["only_joined"])["train"]), by_length)


@needs_i6_core
def test_dims_may_repeat_what_the_files_declare(configs):
    declared, job = (
        {key: (data.shape, data.dim, data.sparse, data.dtype) for key, data in templates_of(configs[name]).items()}
        for name in ("declared_dim", "job")
    )
    assert declared == job


@needs_i6_core
def test_integers_that_are_no_classes(configs):
    assert config_of(configs["samples"])["extern_data"] == {
        "data": {"dim": None, "shape": (None,), "dtype": "int32", "sparse": False}
    }


@needs_i6_core
def test_which_streams_share_a_time_dim(configs):
    together, apart = [["classes", "features"]], [["classes"], ["features"]]
    expected = {
        **dict.fromkeys(["fast", "hdf", "nextgen", "v2", "dump", "dump_v2", "dump_renamed", "job_same_time"], together),
        **dict.fromkeys(["job", "job_v2", "job_extended", "files", "files_chosen", "folder", "declared_dim"], together),
        **dict.fromkeys(["separate", "dump_not_inferred", "files_not_inferred", "files_of_two_dumps"], apart),
        "meta": [["classes", "features"], ["monophones"]],
        "two_jobs": [["a", "b"], ["c"]],
        "dump_and_foreign": [["classes", "features"], ["data"]],
        "chained": [["classes", "data", "features"]],
    }
    assert {name: sharing_of(configs[name]) for name in expected} == expected


@needs_i6_core
@pytest.mark.training
@pytest.mark.parametrize("name", ["dump", "v2", "job", "files"])
def test_the_cross_entropy_of_log_probabilities_has_one_time_axis(configs, name):
    import returnn.frontend as rf
    from returnn.torch.data.extern_data import extern_data_template_from_config_opts, raw_dict_to_extern_data
    from returnn.torch.data.pipeline import collate_batch

    rf.select_backend_torch()
    config = config_of(configs[name])
    sequences = epoch_of(config["train"])[:3]
    batch = collate_batch([{**data, "seq_tag": np.array(tag)} for tag, data in sequences])
    template = extern_data_template_from_config_opts(config["extern_data"])
    data = raw_dict_to_extern_data(batch, extern_data_template=template, device="cpu")
    features, classes = data["features"], data["classes"]
    log_probs = rf.log_softmax(rf.Linear(features.feature_dim, classes.sparse_dim)(features), axis=classes.sparse_dim)
    loss = rf.cross_entropy(estimated=log_probs, target=classes, axis=classes.sparse_dim, estimated_type="log-probs")
    assert loss.raw_tensor.shape == (3, max(LABELS[tag]["frames"] for tag in TAGS[:3]))


@needs_i6_core
@pytest.mark.parametrize("name", ["fast", "hdf", "nextgen", "meta_fast", "meta_hdf"])
def test_the_batching_of_the_config_shuffles_as_for_a_single_job(configs, name):
    single, joined = train_set_of(configs["batching_job"]), train_set_of(configs[f"batching_{name}"])
    assert tags_of(joined) == tags_of(single) != TAGS
    assert tags_of(pickle.loads(pickle.dumps(joined)), epoch=2) == tags_of(single, epoch=2) != tags_of(single)


@needs_i6_core
@pytest.mark.parametrize("reader", ["fast", "hdf", "nextgen"])
def test_the_options_of_a_join_take_effect(configs, reader):
    dataset = train_set_of(configs[f"options_{reader}"])
    halves = [[LABELS[tag]["frames"] for tag in tags_of(dataset, epoch)] for epoch in (1, 2)]
    by_length = sorted(LABELS[tag]["frames"] for tag in TAGS)
    assert halves == [by_length[:6], by_length[6:]]
    assert dataset.chunk_size["features"] == 10


@needs_i6_core
@pytest.mark.parametrize(
    ("name", "fault", "missing", "present"),
    [
        ("fewer", "lacks 6 of the 12 tags", TAGS[0], TAGS[-1]),
        ("fewer_hdf", "lacks 6 of the 12 tags", TAGS[0], TAGS[-1]),
        ("other_tags_hdf", "lacks 6 of the 6 tags", TAGS[-1], TAGS[5]),
    ],
)
def test_a_tag_that_a_joined_side_lacks_is_refused_on_opening(configs, name, fault, missing, present):
    with refused(fault, repr(missing), repr(present)):
        init_dataset(config_of(configs[name])["train"])


@needs_i6_core
@needs_minireturnn
@pytest.mark.training  # MiniReturnn imports PyTorch even for its datasets.
def test_joins_under_minireturnn(configs):
    paths = [configs["fast"], configs["hdf"]]
    output = python(GRAPHS / "minireturnn_reader.py", *paths, PYTHONPATH=str(find_minireturnn()))
    module, epochs = json.loads(next(line for line in output.splitlines() if line.startswith('["')))
    assert module.startswith(str(find_minireturnn()))
    assert epochs == {path: [[tag, MONOPHONES[tag].tolist()] for tag in TAGS] for path in paths}


@pytest.fixture(scope="module")
def other_kinds(tmp_path_factory):
    """The folder with the configs of other_kinds.py, and that graph's result."""
    with in_new_folder(tmp_path_factory):
        streams = [DenseStream("attention", (None,)), DenseStream("frames", 1)]
        write("ours.hdf", streams, {"s": {"attention": MATRIX, "frames": [[1], [2]]}})
        theirs = SimpleHDFWriter("theirs.hdf", dim=None, ndim=2)
        theirs.insert_batch(MATRIX[None], {0: [2], 1: [3]}, ["s"])
        theirs.close()
        write_simple("strings.hdf", {"s": {"data": MATRIX, "text": np.array([0], "int32")}}, dim=3, ndim=2)
        with h5py.File("strings.hdf", "r+") as file:
            del file["targets/data/text"]
            file["targets/data/text"] = np.array(["word"], h5py.string_dtype())
        return Path.cwd(), evaluate(GRAPHS / "other_kinds.py")


@needs_i6_core
@pytest.mark.parametrize(
    ("name", "shapes", "values"),
    [
        ("ours", {"attention": (None, None), "frames": (None, 1)}, {"attention": MATRIX}),
        ("ours_hdf", {"attention": (None,), "attention_sizes": (2,), "frames": (None, 1)}, {"attention_sizes": [2, 3]}),
        ("restored", {"data": (None, None)}, {"data": MATRIX}),
        ("mixed", {"data": (None, None), "x": (None,)}, {"data": MATRIX, "x": MATRIX.ravel()}),
    ],
)
def test_two_variable_axes(other_kinds, name, shapes, values):
    config = config_of(other_kinds[0] / f"{name}.config")
    assert {key: entry["shape"] for key, entry in config["extern_data"].items()} == shapes
    ((_, data),) = epoch_of(config["train"])
    assert data.keys() == shapes.keys()
    assert_same({"s": {key: data[key] for key in values}}, {"s": values})


@needs_i6_core
def test_a_stream_that_comes_flattened_shares_no_time_dim(other_kinds):
    assert "gives stream 'attention' as it is stored" in other_kinds[1]


@needs_i6_core
def test_strings_get_returnns_dtype(other_kinds):
    assert templates_of(other_kinds[0] / "strings.config")["text"].dtype == "string"


@needs_i6_core
@pytest.mark.training
def test_the_batching_function(other_kinds):
    from i6_hdf_recipes.datasets.batching import fast_batching

    assert config_of(other_kinds[0] / "batching.config")["torch_batching"] is fast_batching


@needs_sisyphus
def test_what_enters_the_hash():
    groups = evaluate(GRAPHS / "data_hashes.py")
    assert [len(set(group)) for group in groups] == [1] * len(groups)
    assert len({group[0] for group in groups}) == len(groups)


@needs_sisyphus
def test_mistakes():
    write_simple("a.hdf", {"s": {"data": np.array([3, 4], "int32")}}, dim=None, ndim=1)
    streams = [DenseStream("features", 2), SparseStream("classes", 5), ScalarStream("weight")]
    write("b.hdf", streams, {"s": {"features": [[1, 2]], "classes": [4], "weight": 1}})
    write("uneven.hdf", streams[:2], {t: {"features": [[1, 2]] * n, "classes": [4] * 2} for t, n in zip("rs", (2, 3))})
    expected = {
        "typo": "no option 'distributed'; did you mean 'distribute'?",
        "typo in the ordering": "no seq_ordering 'laplce'; did you mean 'laplace'?",
        "typo for a job": "did you mean 'partition_epoch'?",
        "no files": "the list of HDF files is empty",
        "list of jobs": "put several jobs together with join",
        "dims of a dump": "declares its streams itself",
        "no streams": "no streams were chosen",
        "select": "the stream is 'clases'; use one of 'classes', 'features'",
        "select twice": "the stream is 'y'; use one of 'x'",
        "select an old name": "the stream is 'classes'; use one of 'x', 'features'",
        "rename": "the stream is 'data'",
        "rename to a taken name": "two streams would be named 'features'",
        "rename by a list": "pass a dict from old names to new ones",
        "join a job": "wrap each job or list of files in HDFData",
        "join a taken name": "sides 0 and 2 of a join both have a stream 'classes'",
        "reader": "reader is 'HDFDataset'",
        "layout": "cannot read the flat layout",
        "restore_shapes": "only the fast reader can restore shapes",
        "same_time without groups": "pass groups of two or more streams",
        "same_time of one": "pass groups of two or more streams",
        "same_time": "the stream in same_time is 'data'",
        "missing file": "c.hdf is not written yet",
        "undeclared": "a.hdf does not declare how many classes stream 'data' has. Its largest value is 4; pass",
        "dims of no stream": "a.hdf: the stream in dims is 'classes'",
        "dims of 0": "dims gives 0 for stream 'data'",
        "dims too small": "b.hdf declares 5 classes for stream 'classes', more than the 4",
        "dims of floats": "does not fit the dim 3",
        "late rename": "the stream is 'data'",
        "late select": "the stream is 'x'",
        "late clash": "of a join both have a stream",
        "late key": "b.hdf is 'x'; use one of",
        "late layout": "b.hdf lacks the layout that the reader 'nextgen' needs",
        "late same_time": "the stream in same_time is 'x'",
        "unequal lengths": "uneven.hdf: sequence 's' has 2 frames of 'classes' and 3 of 'features'",
        "unequal lengths in a join": "b.hdf: sequence 's' has 2 frames of 'data' and 1 of 'features'",
        "same_time of a scalar": "stream 'weight' has no time axis",
    }
    assert_messages(evaluate(GRAPHS / "data_mistakes.py"), expected)


@needs_sisyphus
def test_equal_lengths_in_a_report_that_does_not_list_them():
    rows = {
        DenseStream("audio", 1, "int16"): 10,
        DenseStream("other_audio", 1, "int16"): 10,
        DenseStream("features", 2): 10,
        SparseStream("classes", 5, "int16"): 10,
        SparseStream("words", 5): 3,
        DenseStream("unchecked", 2): 10,
    }
    streams = {stream.name: {**stream.describe(), "rows": count} for stream, count in rows.items()}
    Path("report.json").write_text(json.dumps({"streams": streams}))
    assert evaluate(GRAPHS / "old_report.py") == [["classes", "features"]]
