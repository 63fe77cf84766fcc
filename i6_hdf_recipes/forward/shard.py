"""Runs RETURNN or MiniReturnn for one shard of a forward source, in the process that the source has started."""

from __future__ import annotations

import functools
import importlib.util
import warnings
from typing import Any, Callable, Mapping

import numpy as np
import returnn.__main__ as returnn_main

from ..errors import DataWarning
from ..sources.returnn.forward_call import ForwardPass
from ..sources.returnn.forward_dataset import with_config_names, with_own_seeds
from ..sources.returnn.forward_options import OutputOptions
from ..sources.returnn.process_child import send
from ..streams import Stream
from ..support.tags import unpack_tags
from .callback import CollectingCallback, HDFForwardCallback
from .collector import Collector
from .dataset import ShardDataset

_OVERRIDES: dict[str, Any] = {
    "task": "forward",
    "need_data": False,  # RETURNN would open the config's train, dev and eval.
    "log": [],  # All shards would write into one file.
    "sort_dataset": False,
    "batch_drop_last": False,
    # Each of these would start RETURNN's process anew, or wait for others.
    "use_train_proc_manager": False,
    "patch_atfork": False,
    "torch_distributed": None,
}


def run_shard(forward_pass: ForwardPass, tags: np.ndarray, device: str) -> None:
    """
    Do what ``rnn.py`` does with the config, but on the shard's sequences, and with the outputs sent to the parent.

    :param forward_pass: what to run
    :param tags: those of the shard
    :param device: "gpu" or "cpu"
    """
    overrides = {**_OVERRIDES, "device": device}
    if forward_pass.checkpoint is not None:
        overrides["load"] = forward_pass.checkpoint
    returnn_main.init(config_filename=forward_pass.config_file, config_updates=overrides)

    config = returnn_main.config.typed_dict
    for name in ("chunking", "chunking_options"):
        if config.get(name):
            config[name] = None
            message = f"{forward_pass.origin} ignores the config's {name}, since whole sequences are stored"
            warnings.warn(message, DataWarning, stacklevel=1)
    options = with_own_seeds(with_config_names(forward_pass.dataset, config, forward_pass.config_file))
    # The tags go as a list, since the pickler that RETURNN uses for its config cannot take arrays of numpy 2.
    dataset = {"class": ShardDataset, "options": options, "tags": list(unpack_tags(tags))}
    if importlib.util.find_spec("returnn.forward_iface"):
        _prepare_returnn(config, dataset, forward_pass)
    else:
        _prepare_minireturnn(config, dataset, forward_pass)
    returnn_main.execute_main_task()
    returnn_main.finalize()


def _prepare_returnn(config: dict[str, Any], dataset: dict[str, Any], forward_pass: ForwardPass) -> None:
    options = forward_pass.options
    own = config.get("forward_callback")
    if isinstance(own, functools.partial) and own.func is HDFForwardCallback:
        own = own()
    if isinstance(own, HDFForwardCallback):  # A config that also runs by itself keeps its options, but writes no file.
        options = options.with_defaults(own.new_collector().options)
    config["forward_callback"] = _SendingCallback(forward_pass.origin, options)
    config["forward_data"] = dataset
    loader = config.get("torch_dataloader_opts") or {}
    if loader.get("num_workers", 1) > 1:  # Each worker would give all sequences.
        config["torch_dataloader_opts"] = {**loader, "num_workers": 1}


def _prepare_minireturnn(config: dict[str, Any], dataset: dict[str, Any], forward_pass: ForwardPass) -> None:
    # The config's hooks still run, since they may prepare what forward_step needs. Ours see the collector and use it.
    own_init: Callable[..., None] | None = config.get("forward_init_hook")
    own_finish: Callable[..., None] | None = config.get("forward_finish_hook")

    def init(run_ctx: Any, **others: object) -> None:
        run_ctx.hdf_collector = Collector(forward_pass.origin, forward_pass.options, _Sender)
        if own_init:
            own_init(run_ctx, **others)

    def finish(run_ctx: Any, **others: object) -> None:
        if own_finish:
            own_finish(run_ctx, **others)
        run_ctx.hdf_collector.finish()

    config.update(forward=dataset, forward_init_hook=init, forward_finish_hook=finish)
    config["num_workers_per_gpu"] = min(config.get("num_workers_per_gpu", 1), 1)


class _Sender:
    """Takes the place of a writer, and hands everything to the parent."""

    def __init__(self, streams: list[Stream]) -> None:
        send(streams)

    def add(self, tag: str, data: Mapping[str, np.ndarray]) -> None:
        send((tag, data))

    def close(self) -> None:
        pass


class _SendingCallback(CollectingCallback):
    def __init__(self, origin: str, options: OutputOptions) -> None:
        self.origin = origin
        self.options = options

    def new_collector(self) -> Collector:
        return Collector(self.origin, self.options, _Sender)
