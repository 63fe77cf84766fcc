"""
What a model computes, as a dump: a forced alignment, pseudo labels and encoder states. And priors without a dump.

Needs i6_core and PyTorch. The model is untrained; with a real one, pass ``checkpoint=train_job.out_checkpoints[n]``.
"""

from i6_core.returnn.config import ReturnnConfig
from sisyphus import tk

from i6_hdf_recipes import DumpHDFJob, HDFData, PosteriorPriorsJob, ReturnnForwardSource

from .common import register
from .hybrid import dump_hybrid

MODEL = '''
import torch
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, batch_dim
from torch.nn.utils.rnn import pad_sequence


def get_model(**_):
    encoder = torch.nn.Sequential(torch.nn.Linear(extern_data["features"]["dim"], 32), torch.nn.Tanh())
    return torch.nn.ModuleDict({"encoder": encoder, "output": torch.nn.Linear(32, extern_data["classes"]["dim"])})


def viterbi(log_probs, labels):
    """The best path through (T, classes) that stays on each of the (N,) labels for at least one frame."""
    scores = log_probs[:, labels]
    best = torch.full_like(scores, -torch.inf)
    best[0, 0] = scores[0, 0]
    for t in range(1, len(scores)):
        best[t, 0] = best[t - 1, 0] + scores[t, 0]
        best[t, 1:] = torch.maximum(best[t - 1, 1:], best[t - 1, :-1]) + scores[t, 1:]
    path = [len(labels) - 1]
    for t in range(len(scores) - 2, -1, -1):
        n = path[-1]
        path.append(n - 1 if n > 0 and best[t, n - 1] > best[t, n] else n)
    return labels[path[::-1]]


def forward_step(*, model, extern_data, **_):
    mark = rf.get_run_ctx().mark_as_output
    features, targets = extern_data["features"], extern_data["classes"]
    time, classes = features.dims[1], targets.sparse_dim
    lengths = time.dyn_size_ext.raw_tensor

    states = model.encoder(features.raw_tensor)
    mark(states, "states", dims=[batch_dim, time, Dim(states.shape[2])])

    log_probs = model.output(states).log_softmax(-1)
    mark(log_probs, "log_probs", dims=[batch_dim, time, classes])

    # The labels to align are those of the old alignment, each once.
    labels = [old[:n].unique_consecutive().long() for old, n in zip(targets.raw_tensor, lengths)]
    paths = [viterbi(scores[:n], wanted) for scores, n, wanted in zip(log_probs, lengths, labels)]
    alignment = pad_sequence(paths, batch_first=True)
    mark(rf.convert_to_tensor(alignment, dims=[batch_dim, time], sparse_dim=classes), "alignment")

    hypotheses = [scores[:n].argmax(-1).unique_consecutive() for scores, n in zip(log_probs, lengths)]
    sizes = torch.tensor([len(hypothesis) for hypothesis in hypotheses], dtype=torch.int32)
    positions = Dim(Tensor("sizes", [batch_dim], "int32", raw_tensor=sizes))
    padded = pad_sequence(hypotheses, batch_first=True)
    mark(rf.convert_to_tensor(padded, dims=[batch_dim, positions], sparse_dim=classes), "pseudo_labels")
'''


def py():
    data = HDFData(dump_hybrid())
    options = {
        "backend": "torch",
        "extern_data": data.extern_data(),
        "batch_size": 400,
        "allow_random_model_init": True,
    }
    config = ReturnnConfig(options, {"torch_dataloader_opts": {"num_workers": 0}}, python_epilog=MODEL)

    source = ReturnnForwardSource(config, data.dataset(), device="cpu", dtypes={"states": "float16"})
    register("model_outputs", DumpHDFJob(source, num_shards=2))

    posteriors = ReturnnForwardSource(config, data.dataset(), device="cpu", streams=["log_probs"])
    priors = PosteriorPriorsJob(posteriors, "log_probs", log_input=True)
    tk.register_output("model_outputs/prior.txt", priors.out_prior_txt_file)
