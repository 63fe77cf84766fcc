"""Runs RETURNN on each config that is named. Each gets a fork, so PyTorch is imported only once."""

import multiprocessing
import sys

import torch._dynamo  # noqa: F401  Every optimizer imports it.
from returnn.__main__ import main

if __name__ == "__main__":
    for config in sys.argv[1:]:
        training = multiprocessing.get_context("fork").Process(target=main, args=(["rnn.py", config],))
        training.start()
        training.join()
        assert training.exitcode == 0, config
