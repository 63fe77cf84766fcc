"""A job's dataset dict and extern_data fit each other, for every reader and kind of stream."""

from pathlib import Path

import pytest
from returnn.config import Config
from returnn.tensor import Tensor

from i6_hdf_recipes import DenseStream, ScalarStream, SegmentAlignmentStream, SparseStream, VectorStream, datasets
from tests.graphs import evaluate, needs_i6_core, python, run_graph
from tests.helpers import epoch_of, write

pytestmark = needs_i6_core

STREAMS = [
    DenseStream("audio", 1, "int16"),
    SparseStream("classes", 5, "uint16"),
    SegmentAlignmentStream("durations", 5),
    ScalarStream("speaker", num_classes=4),
    VectorStream("vector", 3),
    ScalarStream("weight"),
]


@pytest.fixture
def configs(tmp_path):
    sequences = {
        f"s{n}": dict(audio=[[1]] * n, classes=[4] * n, durations=[[4, n]], speaker=3, vector=[1, 2, 3], weight=0.5)
        for n in (2, 3)
    }
    write("a.hdf", STREAMS, sequences)
    return run_graph(
        f"""
        from i6_core.returnn.config import ReturnnConfig, ReturnnConfigV2, WriteReturnnConfigJob

        path = tk.Path({str(tmp_path / "a.hdf")!r}, hash_overwrite="a")
        job = hdf.ConvertHDFJob(path, layout="nextgen")  # Its streams are known only after the run.
        other = hdf.ConvertHDFJob(path, streams=["weight"], rename_streams={{"weight": "other"}})
        entries = {{reader: (job.dataset(reader), job.extern_data(reader)) for reader in ("fast", "hdf", "nextgen")}}
        entries["chosen"] = job.dataset(streams=["vector"]), job.extern_data(streams=["vector"])
        entries["meta"] = hdf.meta_dataset([job, other]), hdf.meta_extern_data([job, other])
        some = {{"streams": ["other", "audio"]}}
        entries["some"] = hdf.meta_dataset([job, other], **some), hdf.meta_extern_data([job, other], **some)
        renamed = hdf.ConvertHDFJob(path, streams=["speaker", "classes"], rename_streams={{"speaker": "a"}})
        entries["sorted"] = renamed.dataset(seq_ordering="sorted_reverse"), renamed.extern_data()
        some = {{"streams": ["other", "classes"]}}
        entries["known"] = hdf.meta_dataset([renamed, other], **some), hdf.meta_extern_data([renamed, other], **some)
        files = {{}}
        for name, (train, extern_data) in entries.items():
            cls = ReturnnConfigV2 if name in ("hdf", "meta") else ReturnnConfig
            classes = job.extern_data()["classes"]["dim"] + 1
            config = cls({{"train": train, "extern_data": extern_data, "classes": classes}})
            files[name] = WriteReturnnConfigJob(config).out_returnn_config_file
            tk.register_output(name, files[name])
        result(files)
        """
    )


def test_the_data_has_the_declared_shape_and_dtype(configs):
    counts = {}
    for name, path in configs.items():
        config = Config()
        config.load_file(path)
        assert config.typed_value("classes") == 6
        counts[name] = len(config.typed_value("extern_data"))
        sequences = epoch_of(config.typed_value("train"))
        assert [tag for tag, _ in sequences] == (["s3", "s2"] if name == "sorted" else ["s2", "s3"])
        for _, data in sequences:
            assert len(data) == counts[name] + (name == "nextgen")  # which adds the alias "data"
            for key, options in config.typed_value("extern_data").items():
                template = Tensor(key, **options)
                assert (data[key].ndim, data[key].dtype) == (template.ndim, template.dtype), (name, key)
                assert all(size in (None, actual) for size, actual in zip(template.shape, data[key].shape)), (name, key)
                assert not template.sparse or data[key].max() == template.dim - 1
    assert counts == {"fast": 6, "hdf": 6, "nextgen": 6, "chosen": 1, "meta": 7, "some": 2, "sorted": 2, "known": 2}


def test_dataset_class_knows_our_datasets():
    assert evaluate("from i6_hdf_recipes.jobs.config import OUR_CLASSES; result(OUR_CLASSES)") == datasets.__all__


STEP = """
import torch
import returnn.frontend as rf

backend, task, num_epochs, batch_size, optimizer, learning_rate = "torch", "train", 1, 100, {"class": "sgd"}, 0.1
torch_dataloader_opts = {"num_workers": 0}

def get_model(**_):
    return torch.nn.Linear(1, 1)

def train_step(*, model, extern_data, **_):
    print("shapes", [tuple(extern_data[key].raw_tensor.shape) for key in ("speaker", "vector", "weight")])
    rf.get_run_ctx().mark_as_loss(model.weight.sum(), "loss")
"""


@pytest.mark.training
def test_pytorch_takes_them(configs):
    expected = {
        "fast": "[(2,), (2, 3), (2,)]",
        "hdf": "[(2, 1), (2, 3), (2, 1)]",
        "nextgen": "[(2, 1), (2, 1, 3), (2, 1, 1)]",
    }
    for name, shapes in expected.items():
        Path("returnn.config").write_text(f"{Path(configs[name]).read_text()}{STEP}model = '{name}/epoch'\n")
        assert f"shapes {shapes}" in python("-m", "returnn", "returnn.config")
