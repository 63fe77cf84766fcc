"""A job's dataset dict and extern_data fit each other, for every reader and kind of stream."""

import json
from pathlib import Path

import pytest
from returnn.datasets import init_dataset
from returnn.tensor import Tensor

from i6_hdf_recipes import DenseStream, ScalarStream, SegmentAlignmentStream, SparseStream, VectorStream, datasets
from tests.graphs import assert_messages, config_of, evaluate, in_new_folder, needs_i6_core
from tests.helpers import epoch_of, write

pytestmark = needs_i6_core

GRAPHS = Path(__file__).parent / "graph_files"
RELEASED = Path(__file__).parent / "released_entries"
"""What release 1.0 wrote. Never write these files again."""
STREAMS = [
    DenseStream("audio", 1, "int16"),
    SparseStream("classes", 5, "uint16"),
    SegmentAlignmentStream("durations", 5),
    ScalarStream("speaker", num_classes=4),
    VectorStream("vector", 3),
    ScalarStream("weight"),
]


@pytest.fixture(scope="module")
def configs(tmp_path_factory):
    sequences = {
        f"s{n}": dict(audio=[[1]] * n, classes=[4] * n, durations=[[4, n]], speaker=3, vector=[1, 2, 3], weight=0.5)
        for n in (2, 3)
    }
    with in_new_folder(tmp_path_factory):
        write("a.hdf", STREAMS, sequences)
        return evaluate(GRAPHS / "every_reader.py")


def test_the_data_has_the_declared_shape_and_dtype(configs):
    counts = {}
    for name, path in configs.items():
        config = config_of(path)
        assert config["classes"] == 6
        counts[name] = len(config["extern_data"])
        sequences = epoch_of(config["train"])
        assert [tag for tag, _ in sequences] == (["s3", "s2"] if name == "sorted" else ["s2", "s3"])
        for _, data in sequences:
            assert len(data) == counts[name] + (name == "nextgen")  # which adds the alias "data"
            for key, options in config["extern_data"].items():
                template = Tensor(key, **options)
                assert (data[key].ndim, data[key].dtype) == (template.ndim, template.dtype), (name, key)
                assert all(size in (None, actual) for size, actual in zip(template.shape, data[key].shape)), (name, key)
                assert not template.sparse or data[key].max() == template.dim - 1
    assert counts == {
        **dict.fromkeys(["fast", "hdf", "nextgen"], 6),
        **dict.fromkeys(["chosen", "chosen_hdf", "none_of_first", "none_of_known_first"], 1),
        **dict.fromkeys(["some", "sorted", "known"], 2),
        "meta": 7,
    }


def test_dataset_class_knows_our_datasets():
    assert evaluate(GRAPHS / "our_classes.py") == datasets.__all__


def test_the_hashes_are_those_of_the_first_release():
    assert evaluate(GRAPHS / "released_entries.py") == json.loads((RELEASED / "entries.json").read_text())


def test_before_the_job_has_run_they_print_and_refuse_to_be_used():
    printed, messages, fallback, meta_class = evaluate(GRAPHS / "too_early.py")
    assert printed[0].startswith("{'features': {'dim': <'dim' of 'features' of extern_data from ")
    assert all("report.json>" in text for text in printed)
    assert (fallback, meta_class) == (7, "MetaDataset")
    expected = {
        **dict.fromkeys(["loop", "in", "unpack", "loop over an entry"], "DataError: cannot iterate over"),
        **dict.fromkeys(["items", "values"], "DataError: cannot iterate over"),
        "folder": "speech is a folder, which only the fast reader takes",
        **dict.fromkeys(["f-string", "get"], "report.json is not written yet"),
    }
    assert_messages(messages, expected)


@pytest.mark.training
def test_pytorch_takes_them(configs):
    import returnn.frontend as rf
    from returnn.torch.data.extern_data import extern_data_template_from_config_opts, raw_dict_to_extern_data
    from returnn.torch.data.pipeline import collate_batch
    from returnn.torch.data.returnn_dataset_wrapper import ReturnnDatasetIterDataPipe

    rf.select_backend_torch()
    expected = {
        "fast": [(2,), (2, 3), (2,)],
        "hdf": [(2, 1), (2, 3), (2, 1)],
        "nextgen": [(2, 1), (2, 1, 3), (2, 1, 1)],
    }
    for name, shapes in expected.items():
        config = config_of(configs[name])
        dataset = init_dataset(config["train"])
        dataset.init_seq_order(epoch=1)
        batch = collate_batch(list(ReturnnDatasetIterDataPipe(dataset, reset_callback=lambda: None)))
        template = extern_data_template_from_config_opts(config["extern_data"])
        data = raw_dict_to_extern_data(batch, extern_data_template=template, device="cpu")
        assert [data[key].raw_tensor.shape for key in ("speaker", "vector", "weight")] == shapes
