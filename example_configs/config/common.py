"""What the examples share."""

import os

from sisyphus import tk

SAMPLE_DATA = os.path.join(os.path.dirname(__file__), "..", "..", "sample_data")


def sample(name):
    """A sample file, with a hash that does not depend on where the clone lies."""
    return tk.Path(os.path.abspath(os.path.join(SAMPLE_DATA, name)), hash_overwrite=f"sample_data/{name}")


def register(folder, job):
    """Link a dump's shards and report into output/<folder>."""
    for path in (*job.out_hdf_files, job.out_segments, job.out_report):
        tk.register_output(f"{folder}/{path.path}", path)
    return job


def train(folder, trainer, options, model):
    """Train on the CPU with the clone at recipe/<trainer>, and link the scores into output/<folder>."""
    from i6_core.returnn import ReturnnConfig, ReturnnTrainingJob  # Most examples need no i6_core.

    options = {"backend": "torch", "optimizer": {"class": "adam"}, **options}
    no_workers = {"torch_dataloader_opts": {"num_workers": 0}, "num_workers_per_gpu": 0}  # for so little data
    training = ReturnnTrainingJob(
        ReturnnConfig(options, no_workers, python_epilog=model),
        num_epochs=6,
        device="cpu",
        cpu_rqmt=1,
        mem_rqmt=2,
        returnn_root=tk.Path(f"recipe/{trainer}", hash_overwrite=trainer),
    )
    tk.register_output(f"{folder}/{trainer}.scores", training.out_learning_rates)
