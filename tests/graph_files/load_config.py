"""Loads a config and opens its dataset as RETURNN does, and notes what was copied into local/ when."""

import json
import os
import pickle
import socket
import sys

from returnn.config import Config, set_global_config
from returnn.datasets import init_dataset
from returnn.util.basic import eval_shell_str

if os.environ.get("SLURM_JOB_ID"):  # Older releases of RETURNN know the cluster only by this name.
    socket.gethostname = lambda: "cluster-cn-1"

config = Config()
config.load_file(sys.argv[1])
facts = {"copied on loading": os.path.exists("local")}
config.set("file_cache_opts", {"cache_directory": os.path.abspath("local"), "cleanup_disk_usage_wanted_free_ratio": 0})
set_global_config(config)
dataset = init_dataset(config.typed_value("train"))
dataset.init_seq_order(epoch=1)
dataset.load_seqs(0, 1)
facts["values"] = dataset.get_data(0, "data").tolist()
if config.has("lazy"):
    facts["file"] = dataset.files[0]
    facts["lazy"] = pickle.loads(pickle.dumps(config.typed_value("lazy")))()
    facts["args"] = eval_shell_str(config.typed_value("args"))
with open("facts.json", "w") as file:
    json.dump(facts, file)
