"""Any RETURNN dataset as a source."""

from __future__ import annotations

__all__ = ["ReturnnDatasetSource"]

import contextlib
import itertools
import os
import warnings
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from ...errors import DataError, DataWarning, require
from ...hdf.write.builder import FileBuilder
from ...streams import DenseStream, ScalarStream, Stream, VectorStream
from ...streams.block import Block
from ...streams.describe import inferred_stream
from ...support.files import as_list
from ...support.hashing import resolved
from ...support.tags import pack_tags
from ..base import BlockSource
from ..gather import blocks_from_sequences
from ..hdf import blocks_from_files, with_classes_from_values
from ..index import Scan
from ..untyped import UntypedIndex as Index


class ReturnnDatasetSource(BlockSource):
    """
    One epoch of a dataset, in the dataset's order.

    Many datasets know their tags only as they go, so the one pass happens while the dump is planned, into a
    temporary file from which the shards are cut.
    """

    def __init__(
        self,
        dataset: Mapping[str, Any],
        *,
        streams: Sequence[str] | None = None,
        rename_streams: Mapping[str, str] | None = None,
        epoch: int = 1,
    ) -> None:
        """
        :param dataset: its dict, as in a RETURNN config; it may hold Sisyphus paths and variables
        :param streams: the data keys to take; by default all but those that hold strings
        :param rename_streams: from data key to stream name
        """
        if not isinstance(dataset, Mapping) or "class" not in dataset:
            raise DataError(f"expected a dataset dict with the key 'class', got {dataset!r}")
        self.dataset = dict(dataset)
        self.streams = None if streams is None else as_list(streams)
        self.rename_streams = dict(rename_streams) if rename_streams else None
        self.epoch = epoch

    def stream_names(self) -> list[str] | None:
        return None if self.streams is None else [(self.rename_streams or {}).get(n, n) for n in self.streams]

    def index(self, scan: Scan) -> Index:
        options = resolved(self.dataset)
        origin = f"the RETURNN dataset {getattr(options['class'], '__name__', options['class'])}"
        if _is_partitioned(options):
            warnings.warn(f"{origin} has a partition_epoch, so only a part of it is dumped", DataWarning, stacklevel=2)
        path = os.path.join(scan.workdir, "dataset.hdf")
        with _opened(options, self.epoch, origin) as dataset:
            keys = self._keys(dataset, origin)
            streams = [_stream_of(dataset, key) for key in keys]
            undeclared = {s.name: dataset.get_data(0, s.name).shape[1:] for s in streams if _lacks_classes(dataset, s)}
            names = [f"stream{number}" for number in range(len(keys))]  # any key may be stored, even "data"
            tags: list[str] = []
            builder = FileBuilder(path, [s.renamed(name) for s, name in zip(streams, names)], "flat", None)
            with builder, warnings.catch_warnings():
                for block in blocks_from_sequences(origin, streams, _sequences(dataset, origin, streams, tags)):
                    for name, key in zip(names, keys):
                        builder.sinks[name].extend(block.data[key])
                packed = pack_tags(tags, origin)
                warnings.simplefilter("ignore", DataWarning)  # The shards warn of NaNs.
                builder.finish(packed)
        for number, (key, name) in enumerate(zip(keys, names)):
            if key in undeclared:
                stream = DenseStream(key, undeclared[key], streams[number].dtype)
                streams[number] = with_classes_from_values(stream, [path], name, f"{origin}: {key!r}")
        renamed = [stream.renamed((self.rename_streams or {}).get(stream.name, stream.name)) for stream in streams]
        locations = np.stack([np.zeros(len(packed), np.int64), np.arange(len(packed))], 1)
        return Index(origin, renamed, packed, locations, ([path], names))

    def blocks(self, index: Index) -> Iterator[Block]:
        return blocks_from_files(index)

    def _keys(self, dataset: Any, origin: str) -> list[str]:
        available = list(dataset.get_data_keys())
        if unknown := [key for key in [*(self.streams or ()), *(self.rename_streams or ())] if key not in available]:
            raise DataError(f"{origin} has no data key {unknown[0]!r}; choose from {available}")
        keys = []
        for key in self.streams or sorted(available):
            if np.asarray(dataset.get_data(0, key)).dtype.kind in "biufc":
                keys.append(key)
            elif self.streams:
                raise DataError(f"{origin}: {key!r} holds strings, which cannot be dumped; remove it from streams")
            else:
                warnings.warn(f"{origin}: {key!r} holds strings and is left out", DataWarning, stacklevel=2)
        return keys


@contextlib.contextmanager
def _opened(options: dict[str, Any], epoch: int, origin: str) -> Iterator[Any]:
    require("tree", "returnn")
    init_dataset = require("returnn.datasets", "returnn").init_dataset
    log = require("returnn.log", "returnn").log
    if not log.initialized:
        log.initialize(verbosity=[2])
    try:
        dataset = init_dataset(_with_our_classes(options))
        dataset.init_seq_order(epoch=epoch)
    except Exception as error:  # RETURNN raises all kinds.
        raise DataError(f"cannot open {origin}: {error!r}; check its dict") from error
    try:
        if not _load_first(dataset, origin):
            raise DataError(f"{origin} has no sequences in epoch {epoch}; check its dict")
        yield dataset
    finally:
        dataset.finish_epoch(free_resources=True)  # ends the processes of a MultiProcDataset


def _load_first(dataset: Any, origin: str) -> bool:
    try:
        if has_any := bool(dataset.is_less_than_num_seqs(0)):
            dataset.load_seqs(0, 1)
    except Exception as error:
        raise _cannot_load(origin, [], error) from error
    return has_any


def _is_partitioned(options: Any) -> bool:
    if not isinstance(options, dict):
        return isinstance(options, list) and any(map(_is_partitioned, options))
    return options.get("partition_epoch") not in (None, 1) or _is_partitioned(list(options.values()))


def _stream_of(dataset: Any, key: str) -> Stream:
    first = np.asarray(dataset.get_data(0, key))
    declared = dataset.get_data_dtype(key)
    dtype = first.dtype if first.size or declared is None else np.dtype(declared)
    if declared is not None and np.dtype(declared).kind == dtype.kind:
        dtype = np.dtype(declared)
    dim = dataset.get_data_dim(key) if dtype.kind in "iu" and dataset.is_data_sparse(key) else None
    if dim and dim > 1:  # 1 is what RETURNN reports if it does not know.
        labels = [str(label) for label in (getattr(dataset, "labels", None) or {}).get(key) or ()]
        stream = inferred_stream(key, first.shape[1:], dtype, (dim, 1), labels)
        return stream if first.ndim else ScalarStream(key, stream.dtype, num_classes=dim, labels=stream.labels)
    if not first.ndim:
        return ScalarStream(key, dtype)
    known = getattr(dataset, "streams", None)
    if isinstance(known, dict) and isinstance(known.get(key), VectorStream):  # a FastHDFDataset
        return VectorStream(key, len(first), dtype)
    return DenseStream(key, first.shape[1:] or (() if dtype.kind not in "iu" else 1), dtype)


def _lacks_classes(dataset: Any, stream: Stream) -> bool:
    return isinstance(stream, DenseStream) and stream.dtype.kind in "iu" and bool(dataset.is_data_sparse(stream.name))


def _with_our_classes(options: Any) -> Any:
    """RETURNN finds only its own datasets by name."""
    if isinstance(options, list):
        return [_with_our_classes(item) for item in options]
    if not isinstance(options, dict):
        return options
    result = {key: _with_our_classes(value) for key, value in options.items()}
    ours = require("i6_hdf_recipes.datasets", "returnn")
    return {**result, "class": getattr(ours, result["class"])} if result.get("class") in ours.__all__ else result


def _sequences(
    dataset: Any, origin: str, streams: Sequence[Stream], tags: list[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    """Also collects the tags."""
    keys = [stream.name for stream in streams]
    widened = [s.name for s in streams if s.shape == (1,) and s.has_time_axis and dataset.get_data(0, s.name).ndim == 1]
    try:
        for number in itertools.takewhile(dataset.is_less_than_num_seqs, itertools.count()):
            dataset.load_seqs(number, number + 1)
            data = {key: dataset.get_data(number, key) for key in keys}
            for key in widened:
                data[key] = data[key][:, None]
            tags.append(str(dataset.get_tag(number)))
            yield tags[-1], data
    except Exception as error:
        raise _cannot_load(origin, tags, error) from error


def _cannot_load(origin: str, tags: list[str], error: Exception) -> DataError:
    which = f"sequence {len(tags)}, the one after {tags[-1]!r}" if tags else "its first sequence"
    return DataError(f"{origin} cannot load {which}: {error!r}; check its dict and its files")
