"""Run with MiniReturnn on the path. Reads the cases of cases.pickle through its loader, and writes batches.pickle."""

import pickle
from pathlib import Path

from returnn.config import Config
from returnn.datasets import init_dataset
from returnn.log import log
from returnn.torch.engine import Engine

from i6_hdf_recipes.datasets.batching import fast_batching


def main():
    log.initialize(verbosity=[0])
    engine = Engine(Config({"device": "cpu", "batch_size": 10**6, "max_seqs": 3, "torch_batching": fast_batching}))
    batches = {}
    for name, (options, num_workers, epochs) in pickle.loads(Path("cases.pickle").read_bytes()).items():
        engine.config.set("num_workers_per_gpu", num_workers)
        loader = engine._create_data_loader(init_dataset(options))
        for epoch in epochs:
            engine._epoch_mp_shared.value = epoch
            batches[name, epoch] = [
                {key: value.numpy().copy() if hasattr(value, "numpy") else value for key, value in batch.items()}
                for batch in loader
            ]
    Path("batches.pickle").write_bytes(pickle.dumps(batches))


if __name__ == "__main__":  # A spawned worker imports this file too.
    main()
