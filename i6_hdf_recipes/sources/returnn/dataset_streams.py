"""Describes the data keys of a RETURNN dataset as streams, from what it declares and from one loaded sequence."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Mapping, NamedTuple, Sequence

import numpy as np

from ...errors import DataError, DataWarning
from ...streams import DenseStream, ScalarStream, SparseStream, Stream, VectorStream
from ...streams.describe import inferred_stream
from .dataset_options import class_name, nested_datasets

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class KeyChoice(NamedTuple):
    """What the user asks of the data keys. The fields are the options of ``ReturnnDatasetSource``."""

    streams: Sequence[str] | None
    rename_streams: Mapping[str, str]
    dtypes: Mapping[str, DTypeLike]


class DataKey(NamedTuple):
    """One data key, and the stream that it is stored as."""

    name: str
    stream: Stream
    gets_axis: bool
    """Whether the dataset gives (T,) integers that are stored as (T, 1), so that RETURNN takes them for no labels."""
    lacks_classes: bool
    """Whether the dataset calls it sparse without a number of classes. Only all values together can then tell."""


def describe_keys(dataset: Any, choice: KeyChoice, origin: str) -> list[DataKey]:
    """
    Return the keys to dump. Those that hold strings are left out, with a warning.

    :param dataset: an open one, whose sequence 0 is loaded
    :param choice: which keys, and their new names and dtypes
    :param origin: names the dataset in messages
    """
    available = _data_keys(dataset)
    for name in [*(choice.streams or ()), *choice.rename_streams, *choice.dtypes]:
        if name not in available:
            raise DataError(f"{origin} has no data key {name!r}; choose from {available}")
    keys = []
    for name in choice.streams or sorted(available):
        first = np.asarray(dataset.get_data(0, name))
        if first.dtype.kind in "biufc":
            keys.append(_describe_key(dataset, name, first, choice))
        elif choice.streams:
            raise DataError(f"{origin}: {name!r} holds strings, which cannot be dumped; remove it from streams")
        else:
            warnings.warn(f"{origin}: {name!r} holds strings and is left out", DataWarning, stacklevel=2)
    names = [key.stream.name for key in keys]
    if not names:
        raise DataError(f"{origin} has no data key that holds numbers, only {available}; check its dict")
    if len(set(names)) < len(names):
        raise DataError(f"{origin}: two of the streams {names} have the same name; check streams and rename_streams")
    return keys


def with_classes_from_range(key: DataKey, lowest: int, highest: int, origin: str) -> DataKey:
    """
    Describe a key that lacks a number of classes by its values, with a warning. If any is negative, they are no labels.

    :param key: as :func:`describe_keys` gave it
    :param lowest: of all its values
    :param highest: of all its values
    :param origin: names the dataset in the warning
    """
    stream = key.stream
    if lowest >= 0:
        stream = SparseStream(stream.name, highest + 1, stream.dtype, shape=() if key.gets_axis else stream.shape)
    message = f"{origin}: {key.name!r} declares no number of classes, and is taken for {stream}"
    warnings.warn(message, DataWarning, stacklevel=2)
    return key._replace(stream=stream, lacks_classes=False)


def warn_of_narrow_labels(keys: Sequence[DataKey], choice: KeyChoice, options: Mapping[str, Any], origin: str) -> None:
    """
    Warn of labels of 8 or 16 bits that nobody has chosen, as ``LmDataset`` gives them for a small vocabulary.

    :param keys: as they will be stored
    :param choice: a dtype that is named here is wanted
    :param options: the dataset's dict. The dtypes in HDF files were chosen when those were written.
    :param origin: names the dataset in the warning
    """
    names = {class_name(dataset) for dataset in nested_datasets(options) if isinstance(dataset, dict)}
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


def _describe_key(dataset: Any, name: str, first: np.ndarray, choice: KeyChoice) -> DataKey:
    stream = _stream_of(dataset, name, first)
    gets_axis = first.ndim == 1 and stream.has_time_axis and stream.shape == (1,)
    if name in choice.dtypes:
        stream = stream.with_dtype(choice.dtypes[name])
    holds_integers = stream.dtype.kind in "iu" and first.dtype.kind in "iu"
    may_be_labels = holds_integers and stream.has_time_axis and not stream.num_classes
    return DataKey(
        name,
        stream.renamed(choice.rename_streams.get(name, name)),
        gets_axis=gets_axis,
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
        # Release 1.0 stored a vector from a MetaDataset as a sequence, and the same job must give the same file.
        return stream if stream is not None and stream.has_time_axis else None
    streams = getattr(dataset, "streams", None)
    if isinstance(streams, dict) and isinstance(streams.get(name), Stream):
        return streams[name]
    return None
