"""Writes down what the training set and the extern_data of each config give."""

import json
import pickle
import sys

from returnn.config import Config, global_config_ctx
from returnn.datasets import init_dataset
from returnn.log import log
from returnn.tensor import TensorDict

log.initialize(verbosity=[0])
facts = {}
for path in sorted(sys.argv[1:]):
    config = Config()
    config.load_file(path)
    with global_config_ctx(config):
        dataset = pickle.loads(pickle.dumps(init_dataset(config.typed_value("train"))))  # as for a loader's worker
    dataset.init_seq_order(epoch=1)
    data = {
        dataset.get_tag(number): {key: dataset.get_data(number, key).tolist() for key in dataset.get_data_keys()}
        for number in range(dataset.num_seqs)
    }
    templates, groups = TensorDict(), {}
    templates.update(config.typed_value("extern_data"), auto_convert=True)
    for name, template in sorted(templates.data.items()):
        groups.setdefault(template.dims[1], []).append(name)
        assert template.dtype == dataset.get_data_dtype(name), (path, name)
    facts[path[: -len(".config")]] = {
        "data": data,
        "sort_by": config.typed_value("train")["sort_by"],
        "same_time": sorted(groups.values()),
        "dims": {name: template.dim for name, template in templates.data.items()},
    }
with open("epochs.json", "w") as file:
    json.dump(facts, file)
