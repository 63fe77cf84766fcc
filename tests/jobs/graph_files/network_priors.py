"""Priors of the test's model.py over its a.hdf, in several shardings. The model's seed is a file of another job."""

import os

from config.graph_tools import SETUP, result
from config.model import Diphone, Triphone
from sisyphus import Job, Task, tk

from i6_hdf_recipes import NetworkPriorsJob


class SeedJob(Job):
    def __init__(self):
        self.out_seed = self.output_path("seed")

    def tasks(self):
        yield Task("run", mini_task=True)

    def run(self):
        with open(self.out_seed.get_path(), "w") as file:
            file.write("7")


def load_model(checkpoint):
    assert type(checkpoint) is str
    with open(checkpoint) as file:
        return Triphone(int(file.read()))


def py():
    features = tk.Path(os.path.join(SETUP, "a.hdf"), hash_overwrite="a.hdf")
    jobs = {
        "triphone": NetworkPriorsJob(features, "x", load_model, {"checkpoint": SeedJob().out_seed}, num_shards=3),
        "diphone": NetworkPriorsJob(features, "x", Diphone, context="diphone", share=0.5, seed=3, num_shards=2),
    }
    for name, job in jobs.items():
        tk.register_output(name, job.out_center_txt_file)
    result({name: os.path.dirname(job.out_left_prior.get_path()) for name, job in jobs.items()})
