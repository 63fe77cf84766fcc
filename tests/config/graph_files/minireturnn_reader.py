"""Prints, as JSON, the first epoch of each config's training set. It is run with MiniReturnn on its path."""

import json
import pickle
import sys

import returnn
from returnn.config import Config
from returnn.datasets import init_dataset
from returnn.log import log

log.initialize(verbosity=[0])
epochs = {}
for path in sys.argv[1:]:
    config = Config()
    config.load_file(path)
    dataset = pickle.loads(pickle.dumps(init_dataset(config.typed_value("train"))))  # as for its loader's worker
    dataset.init_seq_order(epoch=1)
    epochs[path] = sequences = []
    while dataset.is_less_than_num_seqs(len(sequences)):
        number = len(sequences)
        dataset.load_seqs(number, number + 1)
        sequences.append([dataset.get_tag(number), dataset.get_data(number, "classes").tolist()])
print(json.dumps([returnn.__file__, epochs]))
