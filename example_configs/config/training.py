"""
RETURNN configs with no hand-written dims. Needs i6_core. Afterwards, with PyTorch installed:

    python -m returnn output/training/single.config
"""

from i6_core.returnn.config import CodeWrapper, ReturnnConfig, WriteReturnnConfigJob
from sisyphus import tk

from i6_hdf_recipes import HDFData, RasrDumpNextGenHDFJob

from .common import sample
from .hybrid import dump_hybrid

# A frame classifier with one head for each sparse stream.
MODEL = """
import torch
import returnn.frontend as rf


def get_model(**_):
    heads = {name: torch.nn.Linear(128, data["dim"]) for name, data in extern_data.items() if data["sparse"]}
    encoder = torch.nn.Sequential(torch.nn.Linear(extern_data["features"]["dim"], 128), torch.nn.ReLU())
    return torch.nn.ModuleDict({"encoder": encoder, "heads": torch.nn.ModuleDict(heads)})


def train_step(*, model, extern_data, **_):
    hidden = model["encoder"](extern_data["features"].raw_tensor)
    for name, head in model["heads"].items():
        target = extern_data[name]
        mask = target.get_sequence_mask_tensor(1).copy_compatible_to_dims_raw(target.dims)
        loss = torch.nn.functional.cross_entropy(head(hidden)[mask], target.raw_tensor[mask].long())
        rf.get_run_ctx().mark_as_loss(loss, name)
"""


def write_config(name, data, seq_ordering):
    options = {
        "task": "train",
        "backend": "torch",
        "train": data.dataset(seq_ordering=seq_ordering),
        "extern_data": data.extern_data(),
        "batch_size": 400,
        "optimizer": {"class": "adam"},
        "learning_rate": 0.01,
        "num_epochs": 6,
    }
    post_config = {
        "device": "cpu",
        "model": f"output/training/{name}/epoch",
        "learning_rate_file": f"output/training/{name}.scores",
        "torch_dataloader_opts": {"num_workers": 0},
    }
    job = WriteReturnnConfigJob(ReturnnConfig(options, post_config, python_epilog=MODEL))
    tk.register_output(f"training/{name}.config", job.out_returnn_config_file)


def py():
    hybrid = dump_hybrid()
    write_config("single", HDFData(hybrid), "random")

    # Two tasks from one file.
    alignment, monophones = sample("rasr/corpus/alignment.cache.bundle"), sample("rasr/corpus/state-tying.monophone")
    both = RasrDumpNextGenHDFJob(
        alignments={"classes": alignment, "monophones": alignment},
        features=sample("rasr/corpus/features.cache.bundle"),
        state_tying={"classes": sample("rasr/corpus/state-tying.cart-like"), "monophones": monophones},
    )
    write_config("one_file", HDFData(both), "laplace:2")

    # The same two from separate files: the second task is added without dumping the features again.
    added = RasrDumpNextGenHDFJob({"monophones": alignment}, state_tying=monophones, segments=hybrid.out_shard_segments)
    write_config("separate_files", HDFData(hybrid).join(HDFData(added)), "random")

    # Short sequences first for two epochs, and shuffled from the third on.
    ordering = CodeWrapper(
        "__import__('returnn.util.math', fromlist=['StepFunction'])"
        ".StepFunction({2: 'sorted', 3: 'random'}, kw_name='epoch', ignore_other_kwargs=True)"
    )
    write_config("curriculum", HDFData(hybrid), ordering)
