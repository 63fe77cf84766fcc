"""What a config of RETURNN leads to: which model it loads, and whether an epoch of its dataset is the whole corpus."""

from __future__ import annotations

import inspect
import os
from typing import Any, Iterator, Mapping

from ..errors import DataError, require

PARTIAL_OPTIONS = {"partition_epoch": 1, "epoch_wise_filter": None, "sampling_sizes": None, "_num_shards": 1}
"""RETURNN's options that make an epoch a part of the corpus, each with the value that switches it off."""


def called(options: Any) -> Any:
    """Return a dataset's dict in which each function that stands for a dataset is replaced by what it gives."""
    if callable(options):
        return called(options())
    if not isinstance(options, Mapping):
        return options
    result, inner = dict(options), options.get("datasets")
    if "dataset" in options:
        result["dataset"] = called(options["dataset"])
    if isinstance(inner, dict):
        result["datasets"] = {name: called(dataset) for name, dataset in inner.items()}
    elif isinstance(inner, (list, tuple)):
        result["datasets"] = list(map(called, inner))
    return result


def nested_datasets(options: Any) -> Iterator[Any]:
    """Yield a dataset's dict, and those of all datasets that it wraps. An inner one need not be given as a dict."""
    yield options
    if isinstance(options, dict):
        inner = options.get("datasets") or ()
        for dataset in [*(inner.values() if isinstance(inner, dict) else inner), options.get("dataset")]:
            if dataset is not None:
                yield from nested_datasets(dataset)


def nested_dicts(options: Any) -> list[dict[str, Any]]:
    return [dataset for dataset in nested_datasets(options) if isinstance(dataset, dict)]


def partial_options(options: Any) -> list[str]:
    """Return the names of the options, at any level of a dataset, by which an epoch is only a part of the corpus."""
    datasets = nested_dicts(options)
    return [name for name, off in PARTIAL_OPTIONS.items() if any((each.get(name) or off) != off for each in datasets)]


def callers_named(function: str) -> Iterator[Mapping[str, Any]]:
    """
    Yield the variables of each running call of a function with this name, from the inside out.

    RETURNN tells a hook nothing of its input, and a dataset nothing of its wrapper. Only the stack shows those.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == function:
            yield frame.f_locals


def locals_of(function: str) -> Mapping[str, Any]:
    """Return the innermost of :func:`callers_named`, or no variables."""
    return next(callers_named(function), {})


def model_of(config: Any, origin: str, *, may_be_random: bool = False) -> dict[str, Any]:
    """Return the files from which RETURNN's engine takes the weights in a forward pass, as a report names them."""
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
        if options.get("filename") and options.get("init_for_train") in (None, False, "always")
    ]
    # Of RETURNN's engines, only that for TensorFlow reads this option.
    if not (stem or preloaded or may_be_random or config.bool("allow_random_model_init", False)):
        raise DataError(
            f"{origin} would run a random model, since the config's load, model and preload_from_files lead to no "
            "file; give it a checkpoint, or set allow_random_model_init in the config"
        )
    checkpoint = os.path.abspath(f"{stem}.pt" if os.path.exists(f"{stem}.pt") else stem) if stem else None
    return {"checkpoint": checkpoint, "preload_from_files": preloaded}


def files_of(model: dict[str, Any]) -> list[str]:
    return [path for path in (model["checkpoint"], *model["preload_from_files"]) if path]
