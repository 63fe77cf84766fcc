"""Runs RETURNN's engine with the callback once for each step and each change below. It reads model.config."""

import json

import numpy as np
import returnn.__main__ as main
import returnn.frontend as rf
from returnn.tensor import Dim, Tensor, batch_dim

from i6_hdf_recipes import DataError
from i6_hdf_recipes.forward import HDFForwardCallback


def sized(sizes, *over):
    return Dim(Tensor("sizes", over, "int32", raw_tensor=sizes))


def marking(change, time=lambda own, lengths: own):
    def step(*, extern_data, **_):
        features = extern_data["features"]
        _, own, last = features.dims
        dims = [batch_dim, time(own, own.dyn_size_ext.raw_tensor), last]
        rf.get_run_ctx().mark_as_output(rf.convert_to_tensor(change(features.raw_tensor), dims=dims), "x", dims=dims)

    return step


def strings(*, extern_data, **_):
    texts = np.array([f"Tür {tag}" for tag in extern_data["seq_tag"].raw_tensor])
    rf.get_run_ctx().mark_as_output(Tensor("text", [batch_dim], "string", raw_tensor=texts), "text", dims=[batch_dim])


def is_short(sequence):
    return len(sequence["features"]) < 7


STEPS = {
    "strings": strings,
    "with room": marking(lambda x: x.repeat(1, 2, 1), lambda _, lengths: sized(lengths, batch_dim)),
    "halved": marking(lambda x: x[:, ::2]),
    "doubled": marking(lambda x: x.repeat_interleave(2, 1)),
    "no sizes": marking(lambda x: x, lambda *_: Dim(None)),
    "one size": marking(lambda x: x, lambda _, lengths: sized(lengths.max())),
    "one numpy size": marking(lambda x: x, lambda _, lengths: sized(lengths.max().numpy())),
    "no dims": lambda extern_data, **_: rf.get_run_ctx().mark_as_output(extern_data["features"].raw_tensor, "x"),
}
CHANGES = {
    "chunked": lambda _: {"chunking": 4},
    "random": lambda _: {"load": None},
    "random on request": lambda _: {"load": None, "allow_random_model_init": True},
    "epoch 4": lambda _: {"model": "net", "num_epochs": 20, "load": "net.009.pt", "start_epoch": 5},
    "a part": lambda config: {"forward_data": {**config["forward_data"], "partition_epoch": 2}},
    "a part, from a function": lambda config: {
        "forward_data": lambda: {**config["forward_data"], "partition_epoch": 2}
    },
    "load_epoch": lambda _: {"model": "net", "num_epochs": 20, "load": None, "load_epoch": 9, "start_epoch": 5},
    "dropping": lambda _: {"torch_batching": lambda dataset, **_: dataset.filter(is_short).batch(1).map(list)},
}
"""Of the config."""

if __name__ == "__main__":
    main.init(config_filename="model.config")
    refusals = {}
    config = main.config.typed_dict
    original = dict(config)
    cases = {"all": {}, **{name: {"forward_step": step} for name, step in STEPS.items()}}
    for name, changes in {**cases, **{name: change(original) for name, change in CHANGES.items()}}.items():
        config.clear()
        config.update(original, **changes, forward_callback=HDFForwardCallback(f"{name}.hdf"))
        main.engine._forward_step_func = config["forward_step"]  # A new engine would start a process of its own.
        try:
            main.execute_main_task()
        except DataError as error:
            refusals[name] = str(error)
    with open("refusals.json", "w") as file:
        json.dump(refusals, file)
