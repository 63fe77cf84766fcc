"""
Refuses on opening what the config or the enclosing datasets would get wrong later, or silently.

RETURNN tells a dataset neither, so the first is taken from the global config and the second from the call stack.
"""

from __future__ import annotations

from typing import Any, Iterator, Mapping

from returnn.config import get_global_config
from returnn.datasets.basic import Dataset

from ..errors import DataError
from ..streams import Stream, StringStream
from ..support.returnn_config import callers_named

_BATCHING_OPTIONS = ("batch_size", "batch_size_train", "batch_size_dev", "torch_batching")
_TIME_AXIS_REMEDY = (
    "leave it out with streams, give it a time axis with a derived function, or read the files with HDFDataset"
)


def check_surroundings(dataset: Dataset, origin: str) -> list[list[str]]:
    """Return the groups of keys whose lengths must be equal, since they share a time dim in ``extern_data``."""
    enclosing = list(enclosing_datasets(dataset))
    streams: Mapping[str, Stream] = dataset.streams  # by the names that they have further out
    inner, is_unchanged = dataset, True
    for outer, arguments in enclosing:
        kinds = {cls.__name__ for cls in type(outer).__mro__}
        if "MetaDataset" in kinds:  # It names each sub-dataset after its key.
            own = {name: key for name, (side, key) in outer.data_map.items() if inner.name == f"{outer.name}_{side}"}
            streams, inner = {name: streams[key] for name, key in own.items() if key in streams}, outer
            continue
        is_unchanged = False
        for name, stream in streams.items():
            if fault := _fault_in(kinds, arguments, name, stream):
                raise DataError(f"{origin}: {type(outer).__name__} cannot {fault}")
        if "ConcatSeqsDataset" not in kinds:  # Beyond any other dataset, we do not know the keys.
            break
    config = get_global_config(raise_exception=False)
    if config is not None and not hasattr(dataset, "is_sharding_enabled"):  # MiniReturnn's workers always share.
        _check_workers(config, origin)
    # A PostprocessingDataset that declares its outputs may have reshaped a stream, or dropped it.
    if config is None or any(arguments.get("map_outputs") for _, arguments in enclosing):
        return []
    _check_batching(config, origin, streams)
    return _keys_of_one_time_dim(config.typed_value("extern_data"), streams) if is_unchanged else []


def enclosing_datasets(dataset: Dataset) -> Iterator[tuple[Any, Mapping[str, Any]]]:
    """Yield the datasets whose constructors are making this one, from the inside out, each with its arguments."""
    last = dataset
    for arguments in callers_named("__init__"):
        owner = arguments.get("self")
        if isinstance(owner, Dataset) and owner is not last:
            last = owner
            yield owner, arguments


def _fault_in(kinds: set[str], arguments: Mapping[str, Any], name: str, stream: Stream) -> str | None:
    """Say why an enclosing dataset cannot pass a key on. Those take every key to have a time axis."""
    is_scalar = not stream.sequence_shape and not isinstance(stream, StringStream)
    if ("ConcatSeqsDataset" in kinds and not stream.sequence_shape) or ("PostprocessingDataset" in kinds and is_scalar):
        return f"take {name!r}, which has no axis; {_TIME_AXIS_REMEDY}"
    if "CombinedDataset" not in kinds or (stream.has_time_axis and len(stream.shape) == (0 if stream.sparse else 1)):
        return None
    # Where a dataset lacks a key, CombinedDataset fills in an array of (0,) labels or of (0, dim) values.
    data_map, datasets = arguments["data_map"], arguments["datasets"]
    new_names = {new for (_, old), new in data_map.items() if old == name}
    givers = [{side for (side, _), new in data_map.items() if new == wanted} for wanted in new_names]
    if givers and {side for side, _ in data_map} not in givers:
        return (
            f"fill in {name!r}, of shape {stream.sequence_shape}, for the datasets that lack it; give each of them "
            f"that key, {_TIME_AXIS_REMEDY}"
        )
    classes = [datasets[side].get("class") for sides in givers for side in sides if isinstance(datasets[side], dict)]
    if not stream.has_time_axis and ("HDFDataset" in classes or "NextGenHDFDataset" in classes):
        return f"mix {name!r} with that of a stock reader, which adds an axis; read all with one class"
    return None


def _check_workers(config: Any, origin: str) -> None:
    """Refuse loader workers among which RETURNN does not share out the sequences, unless the config asks for that."""
    count = (config.typed_value("torch_dataloader_opts") or {}).get("num_workers") or 1
    asked, can_share = config.typed_value("torch_dataloader_shard_workers"), hasattr(Dataset, "set_sharding")
    if count == 1 or asked is False or (can_share and (asked or config.int("behavior_version", 0) >= 37)):
        return
    remedy = "set torch_dataloader_shard_workers = True" if can_share else "with this RETURNN, set num_workers to 1"
    raise DataError(f"{origin}: each of the loader's {count} workers would give every sequence; {remedy}")


def _check_batching(config: Any, origin: str, streams: Mapping[str, Stream]) -> None:
    """Refuse a second variable axis that no one pads. RETURNN fails on it, or silently repeats one of size 1."""
    names = [stream.name for stream in streams.values() if None in stream.data_shape()]
    if names and any(map(config.has, _BATCHING_OPTIONS)) and not _pads_all_axes(config):
        raise DataError(
            f"{origin}: stream {names[0]!r} has a second variable axis, which this config's batching does not pad; "
            "set torch_batching to i6_hdf_recipes.datasets.batching.fast_batching (batching_function() in a graph), "
            "or to a function of your own with pads_all_axes = True. Both need a RETURNN that has this option. "
            "Or set max_seqs to 1, or leave the stream out with streams"
        )


def _pads_all_axes(config: Any) -> bool:
    batching = config.typed_value("torch_batching")
    if batching is not None and config.value("backend", "torch") == "torch" and not config.is_true("use_tensorflow"):
        from returnn.torch.data import pipeline

        if hasattr(pipeline, "get_batching_iterable_dataset_from_config"):  # Older releases ignore the option.
            return bool(getattr(getattr(batching, "func", batching), "pads_all_axes", False))
    return bool(config.typed_value("max_seqs") == 1)


def _keys_of_one_time_dim(extern_data: Any, streams: Mapping[str, Stream]) -> list[list[str]]:
    groups: dict[int, list[str]] = {}
    for name, stream in streams.items():
        entry = extern_data.get(name) if isinstance(extern_data, Mapping) else None
        dims: Any = (entry.get("dim_tags") or entry.get("dims") or ()) if isinstance(entry, Mapping) else ()
        if stream.has_time_axis and len(dims) > 1 and dims[1].dimension is None:
            groups.setdefault(id(dims[1]), []).append(stream.name)
    return [group for group in groups.values() if len(group) > 1]
