"""
Runs a config on two ranks, which meet through gloo on the loopback device. As forks, they import PyTorch only once.

The engines of 2024 refuse ranks on the CPU. There, "loader" does what RETURNN does before it makes its engine, and
then notes what RETURNN's data pipe gives.
"""

import importlib
import multiprocessing
import os
import pickle
import socket
import sys

import returnn.__main__ as rnn


def note_tags(path):
    from returnn.torch.data.returnn_dataset_wrapper import ReturnnDatasetIterDataPipe
    from returnn.torch.distributed import get_ctx

    rnn.init_config(path)
    rnn.init_log()
    rnn.init_backend_engine()
    assert get_ctx(rnn.config).size() == 2
    rnn.init_data()
    dataset = pickle.loads(pickle.dumps(rnn.train_data))  # as for the loader's worker
    with open(f"train.{get_ctx().rank()}", "w") as file:
        for epoch in (1, 2):
            dataset.init_seq_order(epoch=epoch)
            pipe = ReturnnDatasetIterDataPipe(dataset, reset_callback=lambda: None)
            print(*(sequence["seq_tag"] for sequence in pipe), file=file)
    dataset.finish_epoch(free_resources=True)


def run(rank, mode, path):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank))
    if mode == "loader":
        note_tags(path)
    else:
        rnn.main(["rnn.py", path])


if __name__ == "__main__":
    # Not at the top, which each sub-epoch's worker runs again. Every optimizer imports _dynamo.
    for module in ["torch"] if sys.argv[1] == "loader" else ["torch._dynamo", "returnn.torch.engine"]:
        importlib.import_module(module)
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT=str(free.getsockname()[1]))
    os.environ.update(WORLD_SIZE="2", LOCAL_WORLD_SIZE="2", GLOO_SOCKET_IFNAME="lo")
    ranks = [multiprocessing.get_context("fork").Process(target=run, args=(rank, *sys.argv[1:])) for rank in (0, 1)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join()
    assert [process.exitcode for process in ranks] == [0, 0]
