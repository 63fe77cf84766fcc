"""What a forward source decides once, in RETURNN's process: which model runs, and on which sequences."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any, Iterator

from ...errors import DataError, require
from ...streams.choice import OutputOptions
from .corpus import corpus_tags, whole
from .forward_dataset import EPOCH, with_config_names

_OVERRIDES: dict[str, Any] = {
    "task": "forward",
    "need_data": False,  # RETURNN would open the config's train, dev and eval.
    "log": [],  # All shards would write into one file.
    "batch_drop_last": False,
    "packed_tensors": False,  # RETURNN cannot take a packed output apart.
    # Each of these would start RETURNN's process anew, or wait for others.
    "use_train_proc_manager": False,
    "patch_atfork": False,
    "torch_distributed": None,
}


@dataclass(frozen=True)
class ForwardPass:
    """A forward pass, described without any object of Sisyphus."""

    origin: str
    config_file: str
    dataset: dict[str, Any]
    checkpoint: str | None
    """The user's; after the plan, the one that the config leads to."""
    options: OutputOptions

    def overrides(self, device: str) -> dict[str, Any]:
        """Return what outranks the config, in the plan and in each shard alike."""
        overrides = {**_OVERRIDES, "device": device}
        if self.checkpoint is not None:  # A training's start_epoch would outrank the checkpoint.
            overrides.update(load=self.checkpoint, start_epoch="auto")
        return overrides

    def whole_dataset(self, config: Any) -> dict[str, Any]:
        """Return the dict of the dataset, given RETURNN's loaded config."""
        return whole(with_config_names(self.dataset, config.typed_dict, self.config_file))


def plan_pass(forward_pass: ForwardPass, device: str, must_be_whole: bool) -> Iterator[Any]:
    """Yield the model as :func:`model_of` gives it, and then the two results of ``corpus_tags``."""
    main = require("returnn.__main__", "returnn")
    main.init_config(config_filename=forward_pass.config_file, extra_updates=forward_pass.overrides(device))
    config = main.config
    if config.value("load", None) or config.int("load_epoch", 0) > 0:
        config.set("start_epoch", "auto")
    backends = getattr(main.util, "BackendEngine", None)
    if backends is not None:  # It decides the files' suffix. Selecting it properly would import PyTorch.
        backends.selected_engine = backends.Torch
    model = model_of(config, forward_pass.origin)
    if not any(model.values()) and not config.bool("allow_random_model_init", False):
        raise DataError(
            f"{forward_pass.origin} would run a random model: it has no checkpoint, and the config's load, model and "
            "preload_from_files lead to no file. Pass checkpoint, or set allow_random_model_init in the config"
        )
    yield model
    yield from corpus_tags(forward_pass.whole_dataset(config), EPOCH, must_be_whole)


def model_of(config: Any, origin: str) -> dict[str, Any]:
    """Return the files from which RETURNN's engine takes the weights under this config."""
    # MiniReturnn's base class leaves the suffix to its engine, whose module imports PyTorch.
    engine: Any = type("Engine", (require("returnn.engine.base", "returnn").EngineBase,), {"FILE_POSTFIX": ".pt"})
    try:
        _, stem = engine.get_epoch_model(config)
    except (AssertionError, KeyError) as error:
        raise DataError(
            f"{origin} finds no model by the config's load, load_epoch, model and start_epoch ({error!r}); "
            "pass checkpoint"
        ) from None
    preloaded = [
        os.path.abspath(options["filename"])
        for _, options in sorted((config.typed_value("preload_from_files") or {}).items())
        # A forward pass skips what only starts a training.
        if options.get("filename") and (options.get("init_for_train") or "always") == "always"
    ]
    checkpoint = stem and os.path.abspath(f"{stem}.pt" if os.path.exists(f"{stem}.pt") else stem)
    return {"checkpoint": checkpoint or None, "preload_from_files": preloaded}
