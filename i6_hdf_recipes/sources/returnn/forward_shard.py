"""Runs RETURNN or MiniReturnn for one shard of a forward source, in the process that the source has started."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import os
import warnings
import zlib
from dataclasses import replace
from typing import Any, Mapping

import numpy as np
import returnn.__main__ as returnn_main

from ...errors import DataError, DataWarning
from ...forward.callback import CollectingCallback, HDFForwardCallback
from ...forward.collector import Collector
from ...streams import Stream
from ...support.returnn_config import files_of, model_of
from .dataset_options import open_dataset
from .forward_dataset import with_own_seeds
from .forward_plan import ForwardPass
from .process_child import send
from .shard_dataset import ShardDataset


def run_shard(forward_pass: ForwardPass, tags: list[str], device: str) -> None:
    """
    Do what ``rnn.py`` does with the config, but on the shard's sequences, and with the results sent to the parent.

    Those are the streams, and then each tag with its arrays.
    """
    returnn_main.init(config_filename=forward_pass.config_file, config_updates=forward_pass.overrides(device))
    config = returnn_main.config.typed_dict
    for name in ("chunking", "chunking_options"):
        if config.get(name):
            config[name] = None
            message = f"{forward_pass.origin} ignores the config's {name}, since whole sequences are stored"
            warnings.warn(message, DataWarning, stacklevel=1)
    options = with_own_seeds(forward_pass.whole_dataset(returnn_main.config))
    dataset = {"class": ShardDataset, "options": options, "tags": tags}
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
    config.update(forward_callback=_SendingCallback(replace(forward_pass, options=options)), forward_data=dataset)
    loader = config.get("torch_dataloader_opts") or {}
    if loader.get("num_workers", 1) > 1:  # Each worker would give all sequences.
        config["torch_dataloader_opts"] = {**loader, "num_workers": 1}


def _prepare_minireturnn(config: dict[str, Any], dataset: dict[str, Any], forward_pass: ForwardPass) -> None:
    # The config's hooks still run, since they may prepare what forward_step needs. Ours see the collector and use it.
    own_init, own_finish = config.get("forward_init_hook"), config.get("forward_finish_hook")

    def init(run_ctx: Any, **others: object) -> None:
        # The data loader already has the shard's dataset. Hooks look here for their own, to get at its vocabulary.
        run_ctx.engine.forward_dataset = open_dataset(dataset["options"])
        run_ctx.hdf_collector = _checked_collector(forward_pass, run_ctx.engine._model)
        if own_init:
            own_init(run_ctx, **others)

    def finish(run_ctx: Any, **others: object) -> None:
        if own_finish:
            own_finish(run_ctx, **others)
        run_ctx.hdf_collector.finish()

    config.update(forward=dataset, forward_init_hook=init, forward_finish_hook=finish)
    config["num_workers_per_gpu"] = min(config.get("num_workers_per_gpu", 1), 1)


def _checked_collector(forward_pass: ForwardPass, module: Any) -> Collector:
    """Refuse a shard that has loaded other files than the plan has sealed, or has other weights than the first."""
    origin, planned = forward_pass.origin, list(map(os.path.realpath, forward_pass.model_files))
    loaded = list(map(os.path.realpath, files_of(model_of(returnn_main.config, origin, may_be_random=True))))
    if loaded != planned:
        raise DataError(
            f"{origin} has loaded {loaded or 'no file'}, but was planned with {planned or 'none'}; "
            "let the config always lead to the same files, and plan the dump again"
        )
    # This catches weights that get_model reads or draws itself. A link appears whole, and only one shard can make it.
    digest, first = _digest_of(module), os.path.join(forward_pass.workdir, "weights")
    with contextlib.suppress(FileExistsError):
        os.symlink(digest, first)
    if os.readlink(first) != digest:
        raise DataError(
            f"{origin} has other weights than in an earlier shard; let get_model read no file that changes and "
            "seed what it draws, and plan the dump again"
        )
    return Collector(origin, forward_pass.options, _Sender)


def _digest_of(module: Any) -> str:
    torch = importlib.import_module("torch")
    digest = 0
    for tensor in module.state_dict().values():
        # Lazy, sparse and quantised entries have no plain bytes.
        with contextlib.suppress(AttributeError, RuntimeError, TypeError, ValueError):
            digest = zlib.crc32(tensor.detach().cpu().reshape(-1).contiguous().view(torch.uint8).numpy(), digest)
    return f"{digest:08x}"


class _Sender:
    """Takes the place of a writer, and hands everything to the parent."""

    def __init__(self, streams: list[Stream]) -> None:
        send(streams)

    def add(self, tag: str, data: Mapping[str, np.ndarray]) -> None:
        send((tag, data))

    def close(self) -> None:
        pass


class _SendingCallback(CollectingCallback):
    def __init__(self, forward_pass: ForwardPass) -> None:
        self.forward_pass = forward_pass

    def new_collector(self) -> Collector:
        return _checked_collector(self.forward_pass, returnn_main.engine.get_pt_model())
