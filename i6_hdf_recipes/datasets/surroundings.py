"""
Refuses on opening what the config or the enclosing datasets would get wrong later, or silently.

RETURNN tells a dataset neither, so the first is taken from the global config and the second from the call stack.
"""

from __future__ import annotations

import inspect
from typing import Any, Iterator, Mapping

from returnn.config import get_global_config
from returnn.datasets.basic import Dataset

from ..errors import DataError
from ..streams import Stream, StringStream

_BATCHING_OPTIONS = ("batch_size", "batch_size_train", "batch_size_dev", "torch_batching")
_TIME_AXIS_REMEDY = (
    "leave it out with streams, give it a time axis with a derived function, or read the files with HDFDataset"
)


def check_enclosing_datasets(dataset: Dataset, origin: str, streams: Mapping[str, Stream]) -> None:
    """Refuse a key that a dataset around this one cannot pass on. Those take every key to have a time axis."""
    inner = dataset
    for outer in _enclosing(dataset):
        kinds = {cls.__name__ for cls in type(outer).__mro__}
        if "MetaDataset" in kinds:  # It names each sub-dataset after its key.
            own = {name: key for name, (side, key) in outer.data_map.items() if inner.name == f"{outer.name}_{side}"}
            streams, inner = {name: streams[key] for name, key in own.items() if key in streams}, outer
            continue
        for name, stream in streams.items():
            is_string = isinstance(stream, StringStream)
            fault = f"{origin}: {type(outer).__name__} cannot"
            if not stream.sequence_shape and (
                "ConcatSeqsDataset" in kinds or ("PostprocessingDataset" in kinds and not is_string)
            ):
                raise DataError(f"{fault} take {name!r}, which has no axis; {_TIME_AXIS_REMEDY}")
            if "CombinedDataset" in kinds and not _fits_an_empty_filler(stream) and _needs_filler(outer, name):
                raise DataError(
                    f"{fault} fill in {name!r}, of shape {stream.sequence_shape}, for the datasets that lack it; give "
                    f"each of them that key, {_TIME_AXIS_REMEDY}"
                )
        if "ConcatSeqsDataset" not in kinds:
            return


def check_batching(dataset: Dataset, origin: str, streams: Mapping[str, Stream]) -> None:
    """Refuse a second variable axis that no one pads. RETURNN fails on it, or silently repeats one of size 1."""
    names = [name for name, stream in streams.items() if None in stream.data_shape()]
    config = get_global_config(raise_exception=False) if names else None
    if config is None or not any(map(config.has, _BATCHING_OPTIONS)) or _pads_all_axes(config):
        return
    # A PostprocessingDataset that declares its outputs may have reshaped the stream, or dropped it.
    if not any(getattr(outer, "_map_outputs", None) for outer in _enclosing(dataset)):
        raise DataError(
            f"{origin}: stream {names[0]!r} has a second variable axis, which this config's batching does not pad; "
            "set torch_batching to i6_hdf_recipes.datasets.batching.fast_batching (batching_function() in a graph), "
            "which needs a RETURNN that has this option. Or set max_seqs to 1, or leave the stream out with streams"
        )


def keys_of_one_time_dim(dataset: Dataset, streams: Mapping[str, Stream]) -> list[list[str]]:
    """Return the groups of keys whose first axis is one and the same ``Dim`` in the config's ``extern_data``."""
    config = get_global_config(raise_exception=False)
    extern_data = config.typed_value("extern_data") if config else None
    if not isinstance(extern_data, Mapping) or any(_enclosing(dataset)):  # Those may rename or change the keys.
        return []
    groups: dict[int, list[str]] = {}
    for name, stream in streams.items():
        entry = extern_data.get(name)
        dims = (entry.get("dim_tags") or entry.get("dims") or ()) if isinstance(entry, Mapping) else ()
        if stream.has_time_axis and len(dims) > 1 and dims[1].dimension is None:
            groups.setdefault(id(dims[1]), []).append(name)
    return [group for group in groups.values() if len(group) > 1]


def _pads_all_axes(config: Any) -> bool:
    batching = config.typed_value("torch_batching")
    if batching is not None and config.value("backend", "torch") == "torch" and not config.is_true("use_tensorflow"):
        from returnn.torch.data import pipeline

        if hasattr(pipeline, "get_batching_iterable_dataset_from_config"):  # Older releases ignore the option.
            return bool(getattr(getattr(batching, "func", batching), "pads_all_axes", False))
    return bool(config.typed_value("max_seqs") == 1)


def _enclosing(dataset: Dataset) -> Iterator[Any]:
    """Yield the datasets whose constructors are making this one, from the inside out."""
    frame, last = inspect.currentframe(), dataset
    while frame := frame and frame.f_back:
        if frame.f_code.co_name == "__init__":
            owner = frame.f_locals.get("self")
            if isinstance(owner, Dataset) and owner is not last:
                last = owner
                yield owner


def _fits_an_empty_filler(stream: Stream) -> bool:
    """``CombinedDataset`` makes that from ``num_outputs``: (0,) for labels, and else (0, dim)."""
    return stream.has_time_axis and len(stream.shape) == (0 if stream.sparse else 1)


def _needs_filler(combined: Any, name: str) -> bool:
    new_names = {new for (_, old), new in combined.data_map.items() if old == name}
    givers = [{side for (side, _), new in combined.data_map.items() if new == wanted} for wanted in new_names]
    return bool(givers) and all(sides != combined.dataset_keys for sides in givers)
