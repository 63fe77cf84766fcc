"""Describes the data keys of a RETURNN dataset as streams, from what it declares and from one loaded sequence."""

from __future__ import annotations

import warnings
from typing import Any, Mapping, NamedTuple, Sequence

import numpy as np

from ...errors import DataError, DataWarning
from ...streams import DenseStream, ScalarStream, Stream, StringStream, VectorStream, check_no_clash
from ...streams.describe import inferred_stream
from ...support.returnn_config import nested_dicts
from .dataset_options import class_name


class KeyChoice(NamedTuple):
    """What the user asks of the data keys. The fields are the options of ``ReturnnDatasetSource``."""

    streams: Sequence[str] | None
    rename_streams: Mapping[str, str]
    dtypes: Mapping[str, str]
    num_classes: Mapping[str, int]


class DataKey(NamedTuple):
    name: str
    stream: Stream
    gets_axis: bool
    """Whether the dataset gives (T,) integers that are stored as (T, 1), so that RETURNN takes them for no labels."""
    lacks_classes: bool
    """Whether the dataset calls it sparse without a number of classes, and the user gives none."""


def describe_keys(dataset: Any, choice: KeyChoice, origin: str) -> list[DataKey]:
    """Return the keys to dump, of an open dataset whose sequence 0 is loaded."""
    available = _data_keys(dataset)
    for name in [*(choice.streams or ()), *choice.rename_streams, *choice.dtypes, *choice.num_classes]:
        if name not in available:
            raise DataError(f"{origin} has no data key {name!r}; choose from {available}")
    keys = []
    for name in choice.streams or sorted(available):
        first = np.asarray(dataset.get_data(0, name))
        if first.dtype.kind in "biufc" or choice.streams:
            keys.append(_describe_key(dataset, name, first, choice, origin))
        else:  # As a rule they only repeat another key, as OggZipDataset's raw does.
            message = f"{origin}: {name!r} holds strings and is left out, unless streams names it"
            warnings.warn(message, DataWarning, stacklevel=2)
    if not keys:
        raise DataError(f"{origin} has no data key that holds numbers, only {available}; name those in streams")
    check_no_clash((key.stream.name for key in keys), origin, "check streams and rename_streams")
    return keys


def warn_of_narrow_labels(keys: Sequence[DataKey], choice: KeyChoice, options: Mapping[str, Any], origin: str) -> None:
    """Warn of labels of 8 or 16 bits that nobody has chosen, as ``LmDataset`` gives them for a small vocabulary."""
    # The dtypes in HDF files were chosen when those were written.
    names = map(class_name, nested_dicts(options))
    if all(name.endswith(("HDFDataset", "MetaDataset", "MultiProcDataset")) for name in names):
        return
    for key in keys:
        # OggZipDataset always adds the bytes of the text as "orth", and nobody embeds those.
        if key.stream.sparse and key.stream.dtype.itemsize < 4 and key.name not in (*choice.dtypes, "orth"):
            warnings.warn(
                f"{origin} gives the labels {key.name!r} as {key.stream.dtype}, which embeddings refuse; "
                f"pass dtypes={{{key.name!r}: 'int32'}}, or name {key.stream.dtype} there to keep it",
                DataWarning,
                stacklevel=2,
            )


def _data_keys(dataset: Any) -> list[str]:
    names = list(dict.fromkeys(dataset.get_data_keys()))
    if type(dataset).__name__ == "HDFDataset":  # MiniReturnn's lists "data" even if the files lack it.
        return [name for name in names if name in dataset.data_dtype]
    return names


def _describe_key(dataset: Any, name: str, first: np.ndarray, choice: KeyChoice, origin: str) -> DataKey:
    holds_strings = first.dtype.kind not in "biufc"
    if holds_strings and first.ndim:
        raise DataError(f"{origin}: {name!r} holds several strings per sequence, not one; remove it from streams")
    stream = StringStream(name) if holds_strings else _stream_of(dataset, name, first)
    if num_classes := choice.num_classes.get(name):
        if stream.num_classes not in (None, num_classes):
            raise DataError(f"{origin} declares {stream.num_classes} classes for {name!r}; leave it out of num_classes")
        stream = stream.with_classes(num_classes)
    if name in choice.dtypes:
        stream = stream.with_dtype(choice.dtypes[name])
    holds_integers = stream.dtype.kind in "iu" and first.dtype.kind in "iu"
    may_be_labels = holds_integers and stream.has_time_axis and not stream.num_classes and num_classes is None
    return DataKey(
        name,
        stream.renamed(choice.rename_streams.get(name, name)),
        gets_axis=first.ndim == 1 and stream.has_time_axis and stream.shape == (1,),
        lacks_classes=may_be_labels and bool(dataset.is_data_sparse(name)),
    )


def _stream_of(dataset: Any, name: str, first: np.ndarray) -> Stream:
    own = _own_stream(dataset, name)
    if own is not None and None in own.shape:  # One sequence cannot show that its second axis varies too.
        return own.renamed(name)
    dtype = _dtype_of(dataset, name, first)
    num_classes = 0
    if dtype.kind in "iu" and dataset.is_data_sparse(name):
        num_classes = dataset.get_data_dim(name) or 0
    if num_classes > 1:  # RETURNN reports 1 if it does not know.
        labels = [str(label) for label in (getattr(dataset, "labels", None) or {}).get(name) or ()]
        stream = inferred_stream(name, first.shape[1:], dtype, (num_classes, 1), labels)
        if first.ndim == 0:
            return ScalarStream(name, stream.dtype, num_classes=num_classes, labels=stream.labels)
        return stream
    if first.ndim == 0:
        return ScalarStream(name, dtype)
    if own is not None and not own.has_time_axis:
        return VectorStream(name, len(first), dtype)
    shape = first.shape[1:]
    if not shape and dtype.kind in "iu":
        shape = (1,)
    # Encoded audio arrives as samples, and is stored so: encoding it again could lose more.
    return DenseStream(name, shape, dtype, sample_rate=None if own is None else own.sample_rate)


def _dtype_of(dataset: Any, name: str, first: np.ndarray) -> np.dtype:
    """Return the declared dtype, unless the values show that it is only the default of RETURNN's base class."""
    declared = dataset.get_data_dtype(name)
    if declared is not None and (not first.size or np.dtype(declared).kind == first.dtype.kind):
        return np.dtype(declared)
    return first.dtype


def _own_stream(dataset: Any, name: str) -> Stream | None:
    """Return the stream behind a key of one of our own datasets, which says more than RETURNN's interface can."""
    if isinstance(getattr(dataset, "data_map", None), dict) and hasattr(dataset, "default_dataset_key"):
        inner, inner_name = dataset.data_map[name]  # a MetaDataset
        stream = _own_stream(dataset.datasets[inner], inner_name)
        # A vector from a MetaDataset is stored as a sequence. Changing that would give a job id two results.
        return stream if stream is not None and stream.has_time_axis else None
    streams = getattr(dataset, "streams", None)
    if isinstance(streams, dict) and isinstance(streams.get(name), Stream):
        return streams[name]
    return None
