"""Uses the configs of for_another_python.py as a trainer does, in a Python that lacks the package."""

import importlib.util
import json
import multiprocessing
import sys
from pathlib import Path

from returnn.config import Config
from returnn.datasets import init_dataset
from returnn.log import log


def load(path):
    config = Config()
    config.load_file(path)
    return config.typed_dict


def first_sequence(dataset):
    dataset.init_seq_order(epoch=1)
    dataset.load_seqs(0, 1)
    values = {key: dataset.get_data(0, key).tolist() for key in ("x", "y")}
    dataset.finish_epoch(free_resources=True)
    return values


def use_datasets(config):
    facts = {"direct": first_sequence(init_dataset(config["train"]))}
    with multiprocessing.get_context("spawn").Pool(1) as pool:  # as PyTorch's data loader starts its workers
        facts["spawned"] = pool.apply_async(first_sequence, [init_dataset(config["train"])]).get(timeout=120)
    if "dev" in config:
        facts["multi_proc"] = first_sequence(init_dataset(config["dev"]))
    return facts


def use_imports(config):
    with config["HDFWriter"]("written.hdf") as writer:
        writer.add("s", {"x": [[1, 2]]})
    with config["HDFReader"]("written.hdf") as reader:
        return {"dtype": reader["s"]["x"].dtype.name, "callback": type(config["forward_callback"]()).__name__}


def imports_from(checkout, name):
    """The name alone says nothing, since pyarrow 17 installs a package called benchmarks too."""
    spec = importlib.util.find_spec(name)
    folders = spec.submodule_search_locations if spec else []
    return any((checkout / name).samefile(folder) for folder in folders)


if __name__ == "__main__":
    log.initialize(verbosity=[0])
    assert importlib.util.find_spec("i6_hdf_recipes") is None
    config = load(sys.argv[1])
    facts = use_datasets(config) if "train" in config else use_imports(config)
    facts["package"] = sys.modules["i6_hdf_recipes"].__file__
    checkout = Path(facts["package"]).parents[1]
    facts["neighbours"] = [name for name in ("benchmarks", "example_configs") if imports_from(checkout, name)]
    with open("facts.json", "w") as file:
        json.dump(facts, file)
