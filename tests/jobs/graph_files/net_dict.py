"""TensorFlow configs that take their targets from a NextGen file as they are."""

from config.graph_tools import ALIGNMENTS, CART, FEATURES, result, write_configs
from i6_core.returnn.config import ReturnnConfig

from i6_hdf_recipes import HDFData, RasrDumpNextGenHDFJob

job = RasrDumpNextGenHDFJob(ALIGNMENTS, FEATURES, state_tying=CART)
common = {
    "task": "train",
    "use_tensorflow": True,
    "network": {"output": {"class": "softmax", "from": "data:features", "loss": "ce", "target": "classes"}},
    "default_input": "features",
    "batching": "random",
    "batch_size": 400,
    "optimizer": {"class": "adam"},
    "learning_rate": 0.03,
    "num_epochs": 6,
    "device": "cpu",
    "model": "models/epoch",
    "learning_rate_file": "scores",
}
configs = {}
for reader in ("nextgen", "hdf", "fast"):
    for name, data in (("job", job), ("shared_time", HDFData(job))):
        entries = {"train": data.dataset(reader), "extern_data": data.extern_data(reader)}
        configs[f"{name}_{reader}"] = ReturnnConfig({**common, **entries})
result(write_configs(configs))
