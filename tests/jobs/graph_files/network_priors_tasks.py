"""Calls the tasks of NetworkPriorsJob as a worker would, with inputs that go wrong between them."""

import os
from pathlib import Path

from config.graph_tools import SETUP, result
from config.model import Diphone, Triphone
from sisyphus import tk

from i6_hdf_recipes import DataError, NetworkPriorsJob


def load_model(checkpoint):
    return Triphone()


def newest_model():
    return Triphone(int(Path("newest").read_text()))


def fault_of(task):
    try:
        task(0)
    except DataError as error:
        return str(error)


Path("model.pt").write_text("1")
features, checkpoint = (tk.Path(f"{SETUP}/{name}", hash_overwrite=name) for name in ("a.hdf", "model.pt"))
job = NetworkPriorsJob(features, "x", load_model, {"checkpoint": checkpoint})
job.plan()
faults = [fault_of(job.accumulate)]
Path("model.pt").write_text("12")
faults.append(fault_of(job.accumulate))

job = NetworkPriorsJob(features, "x", Diphone)
job.plan()
faults.append(fault_of(job.accumulate))

job = NetworkPriorsJob(features, "x", load_model, {"checkpoint": f"{SETUP}/model.pt"})
job.plan()
Path("model.pt").write_text("123")
faults.append(fault_of(job.accumulate))

job = NetworkPriorsJob(features, "x", newest_model, num_shards=2)
job.rqmt["cpu"] = 3
job.plan()
for number in range(2):
    Path("newest").write_text(str(number))
    job.accumulate(number)
result([*faults, fault_of(lambda _: job.merge()), os.environ.get("OMP_NUM_THREADS")])
