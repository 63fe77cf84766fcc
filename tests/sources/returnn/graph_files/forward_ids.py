"""What enters the id of a forward pass's job, what it waits for, and which of its tasks get a GPU."""

import os

from config.graph_tools import SETUP, message_of, result
from i6_core.returnn import CodeWrapper, PtCheckpoint, ReturnnConfig
from sisyphus import tk

from i6_hdf_recipes import DumpHDFJob, ReturnnForwardSource
from i6_hdf_recipes.sources.index import Scan


def path(name):
    return tk.Path(f"/data/{name}")


def config(prior="prior", post="post"):
    return ReturnnConfig({"prior": {"file": path(prior)}, "allow_random_model_init": True}, {"unhashed": path(post)})


def job(**changes):
    arguments = {
        "config": config(),
        "dataset": {"class": "HDFDataset", "files": [path("features")]},
        "checkpoint": PtCheckpoint(path("checkpoint")),
        "returnn_root": path("returnn"),
        "returnn_python_exe": path("python"),
    }
    return DumpHDFJob(ReturnnForwardSource(**{**arguments, **changes}))


def gpu_tasks(dump):
    return [task.name() for task in dump.tasks() if task.rqmt().get("gpu")]


inputs = sorted(os.path.basename(item.get_path()) for item in job()._sis_inputs)
gpus = {device: gpu_tasks(job(device=device, streams=[device])) for device in ("gpu", "cpu")}

mine = config()
earlier = ReturnnForwardSource(mine, {"class": "Task12AXDataset", "num_seqs": 2})
hash_before = earlier._sis_hash()
earlier.index(Scan(SETUP))
untouched = isinstance(mine.config["prior"]["file"], tk.Path) and "unhashed" not in mine.config

ids = {
    "plain": job(),
    "device": job(device="cpu"),
    "post_config": job(config=config(post="other")),
    "bare checkpoint": job(checkpoint=path("checkpoint")),
    "config": job(config=config(prior="other")),
    "dataset": job(dataset={"class": "HDFDataset", "files": [path("other")]}),
    "checkpoint": job(checkpoint=PtCheckpoint(path("other"))),
    "root": job(returnn_root=None),
    "python": job(returnn_python_exe=None),
    "dtypes": job(dtypes={"output": "float16"}),
}
mine.config["more"] = 1


def refusal(code):
    dataset = {"class": "Task12AXDataset", "num_seqs": CodeWrapper(code)}
    return message_of(lambda: ReturnnForwardSource(config(), dataset).index(Scan(SETUP)))


result(
    {
        "ids": {name: dump._sis_id() for name, dump in ids.items()},
        "refusals": [refusal("1 + 1"), refusal("count")],
        "inputs": inputs,
        "gpus": gpus,
        "config is untouched": untouched,
        "hash is kept": earlier._sis_hash() == hash_before,
    }
)
