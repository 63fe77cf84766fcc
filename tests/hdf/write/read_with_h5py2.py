"""Reads the streams x and y of the dataset whose dict is the argument, and writes them to result.json."""

import json
import sys

import h5py
from returnn.datasets import init_dataset

assert h5py.__version__.startswith("2.")
dataset = init_dataset(json.loads(sys.argv[1]))
dataset.init_seq_order(1)
sequences, number = {}, 0
while dataset.is_less_than_num_seqs(number):
    dataset.load_seqs(number, number + 1)
    sequences[dataset.get_tag(number)] = {key: dataset.get_data(number, key).tolist() for key in "xy"}
    number += 1
with open("result.json", "w") as file:
    json.dump(sequences, file)
