"""Runs RETURNN or MiniReturnn for one shard of a forward source, in the process that the source has started."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import warnings
import zlib
from typing import Any, Mapping

import numpy as np
import returnn.__main__ as returnn_main

from ...errors import DataError, DataWarning
from ...forward.callback import CollectingCallback, HDFForwardCallback
from ...forward.collector import Collector
from ...streams import Stream
from ...streams.choice import OutputOptions
from ...support.tags import unpack_tags
from .dataset_options import open_dataset
from .forward_dataset import with_own_seeds
from .forward_plan import ForwardPass, model_of
from .process_child import send
from .shard_dataset import ShardDataset


def run_shard(forward_pass: ForwardPass, tags: np.ndarray, device: str) -> None:
    """
    Do what ``rnn.py`` does with the config, but on the shard's sequences, and with the results sent to the parent.

    Those are the model's files with a digest of its weights, then the streams, and then each tag with its arrays.
    """
    returnn_main.init(config_filename=forward_pass.config_file, config_updates=forward_pass.overrides(device))
    config = returnn_main.config.typed_dict
    for name in ("chunking", "chunking_options"):
        if config.get(name):
            config[name] = None
            message = f"{forward_pass.origin} ignores the config's {name}, since whole sequences are stored"
            warnings.warn(message, DataWarning, stacklevel=1)
    options = with_own_seeds(forward_pass.whole_dataset(returnn_main.config))
    # The tags go as a list, since the pickler that RETURNN uses for its config cannot take arrays of numpy 2.
    dataset = {"class": ShardDataset, "options": options, "tags": list(unpack_tags(tags))}
    if importlib.util.find_spec("returnn.forward_iface"):
        _prepare_returnn(config, dataset, forward_pass)
    else:
        _prepare_minireturnn(config, dataset, forward_pass)
    returnn_main.execute_main_task()
    returnn_main.finalize()


def _prepare_returnn(config: dict[str, Any], dataset: dict[str, Any], forward_pass: ForwardPass) -> None:
    if not hasattr(returnn_main.engine, "get_pt_model"):
        raise DataError(f"{forward_pass.origin} needs RETURNN's PyTorch backend; set backend='torch'")
    options = forward_pass.options
    own = config.get("forward_callback")
    if isinstance(own, functools.partial) and own.func is HDFForwardCallback:
        own = own()
    if isinstance(own, HDFForwardCallback):  # A config that also runs by itself keeps its options, but writes no file.
        options = options.with_defaults(own.new_collector().options)
    config.update(forward_callback=_SendingCallback(forward_pass.origin, options), forward_data=dataset)
    loader = config.get("torch_dataloader_opts") or {}
    if loader.get("num_workers", 1) > 1:  # Each worker would give all sequences.
        config["torch_dataloader_opts"] = {**loader, "num_workers": 1}


def _prepare_minireturnn(config: dict[str, Any], dataset: dict[str, Any], forward_pass: ForwardPass) -> None:
    # The config's hooks still run, since they may prepare what forward_step needs. Ours see the collector and use it.
    own_init, own_finish = config.get("forward_init_hook"), config.get("forward_finish_hook")

    def init(run_ctx: Any, **others: object) -> None:
        _send_model(run_ctx.engine._model, forward_pass.origin)
        # The data loader already has the shard's dataset. Hooks look here for their own, to get at its vocabulary.
        run_ctx.engine.forward_dataset = open_dataset(dataset["options"])
        run_ctx.hdf_collector = Collector(forward_pass.origin, forward_pass.options, _Sender)
        if own_init:
            own_init(run_ctx, **others)

    def finish(run_ctx: Any, **others: object) -> None:
        if own_finish:
            own_finish(run_ctx, **others)
        run_ctx.hdf_collector.finish()

    config.update(forward=dataset, forward_init_hook=init, forward_finish_hook=finish)
    config["num_workers_per_gpu"] = min(config.get("num_workers_per_gpu", 1), 1)


def _send_model(module: Any, origin: str) -> None:
    torch = importlib.import_module("torch")
    digest = 0
    for tensor in module.state_dict().values():
        # Lazy, sparse and quantised entries have no plain bytes.
        with contextlib.suppress(AttributeError, RuntimeError, TypeError, ValueError):
            digest = zlib.crc32(tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy(), digest)
    model = model_of(returnn_main.config, origin)
    paths = filter(None, [model["checkpoint"], *model["preload_from_files"]])
    send((list(map(os.path.realpath, paths)), f"{digest:08x}"))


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
        _send_model(returnn_main.engine.get_pt_model(), self.origin)
        return Collector(self.origin, self.options, _Sender)
