"""From a dump's outputs to the entries of a RETURNN config. All that is here enters the hashes of trainings."""

from __future__ import annotations

__all__ = ["DumpOutputs", "FromReports", "dataset_class"]

import json
from typing import Any, NamedTuple, Sequence

from .._sisyphus import DelayedBase, sis_hash_helper, tk
from ..caching import Code, DelayedCachedFile
from ..errors import DataError, check_choice
from ..streams import SegmentAlignmentStream, Stream
from ..streams.describe import stream_from_description
from ..support.bootstrap import loading_code
from ..support.files import as_list

_STOCK_CLASSES = {"hdf": "HDFDataset", "nextgen": "NextGenHDFDataset"}
OUR_CLASSES = (
    "FastHDFDataset",
    "SmsWsjMixtureEarlyAlignmentDataset",
    "SmsWsjMixtureEarlyBpeDataset",
    "SmsWsjMixtureEarlyDataset",
)
"""Those of the package ``datasets``, which cannot be imported without RETURNN."""
_FIELDS = ("dim", "shape", "dtype", "sparse")


def dataset_class(name: str) -> DelayedBase:
    """The "class" entry for one of ``i6_hdf_recipes.datasets`` in a ``ReturnnConfig``. It needs no prolog."""
    check_choice("the dataset class", name, OUR_CLASSES)
    return _DatasetClass(name)


class DumpOutputs(NamedTuple):
    files: list[tk.Path]
    report: tk.Path
    layout: str
    names: list[str] | None
    """Of the streams, if they are known before the run."""

    def dataset(self, reader: str, streams: Sequence[str] | None, options: dict[str, Any]) -> dict[str, Any]:
        names = self._chosen(reader, streams)
        result: dict[str, Any] = {"class": _STOCK_CLASSES.get(reader) or dataset_class("FastHDFDataset")}
        result["files"] = [DelayedCachedFile(file) for file in self.files]
        if streams is not None:
            if reader != "fast":
                raise DataError("only the fast reader can load a choice of streams; leave out streams")
            result["streams"] = sorted(names or ())
        if reader == "fast" and "input_stream_name" not in options:
            result["sort_by"] = FromReports("sort_by", [self.report], streams)
        if reader == "hdf":  # RETURNN turns this cache on by default, and it needs a stream named "data".
            result["cache_byte_size"] = 0
        if reader == "nextgen":
            result["input_stream_name"] = names[0] if names else FromReports("names", [self.report])[0]
        return {**result, **options}

    def extern_data(self, reader: str, streams: Sequence[str] | None) -> Any:
        names, whole = self._chosen(reader, streams), FromReports(reader, [self.report])
        return whole if names is None else {name: {field: whole[name][field] for field in _FIELDS} for name in names}

    def _chosen(self, reader: str, streams: Sequence[str] | None) -> list[str] | None:
        check_choice("reader", reader, ("fast", *_STOCK_CLASSES))
        if reader == "nextgen" and self.layout != "nextgen":
            raise DataError("NextGenHDFDataset cannot read the flat layout; use another reader or layout='nextgen'")
        if streams is None:
            return self.names
        for name in as_list(streams) if self.names else ():
            check_choice("the stream", name, self.names or ())
        return as_list(streams)


class FromReports(DelayedBase):
    """What some dumps report: their streams' "names", the one to "sort_by", a "data_map", or a reader's extern_data."""

    def __init__(self, what: str, reports: list[tk.Path], streams: Sequence[str] | None = None) -> None:
        """:param streams: those to consider; by default all"""
        super().__init__(what, reports)
        self.chosen = None if streams is None else sorted(as_list(streams))

    def is_set(self) -> bool:
        return all(report.available() for report in self.b)

    def get(self) -> Any:
        streams: dict[str, tuple[int, Stream]] = {}
        for number, report in enumerate(self.b):
            if not report.available():
                raise DataError(f"{report.get_path()} is not written yet; use this value in a job, such as a training")
            with open(report.get_path(), encoding="utf-8") as file:
                for name, description in json.load(file)["streams"].items():
                    if name in streams:
                        raise DataError(f"two of the jobs have a stream {name!r}; name them differently")
                    streams[name] = number, stream_from_description(description)
        if self.chosen is not None:
            for name in self.chosen:
                check_choice("the stream", name, streams)
            streams = {name: entry for name, entry in streams.items() if name in self.chosen}
        if self.a == "names":
            return list(streams)
        if self.a == "sort_by":
            return next((name for name, (_, stream) in streams.items() if stream.has_time_axis), None)
        if self.a == "data_map":
            return {name: (f"dump{number}", name) for name, (number, _) in streams.items()}
        return {name: _template(stream, self.a) for name, (_, stream) in streams.items()}

    def __repr__(self) -> str:
        return f"<{self.a} from {', '.join(report.get_path() for report in self.b)}>"

    __str__ = __repr__

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper(("i6_hdf_recipes.FromReports", self.a, self.b, self.chosen)))


class _DatasetClass(DelayedBase):
    def get(self) -> str:
        the_class = f"__import__('i6_hdf_recipes.datasets', fromlist=[{self.a!r}]).{self.a}"
        return Code(self.a, f"({loading_code()} or {the_class})")

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper(("i6_hdf_recipes.datasets", self.a)))


def _template(stream: Stream, reader: str) -> dict[str, Any]:
    """One entry of ``extern_data``, for the shape in which this reader gives the stream."""
    sparse = stream.sparse
    shape: tuple[int | None, ...] = (None, *stream.shape) if stream.has_time_axis else stream.shape
    if reader == "nextgen" and isinstance(stream, SegmentAlignmentStream):
        sparse, shape = True, (None,)
    elif reader != "fast" and not stream.has_time_axis:  # The stock readers add axes.
        shape = (1, *(shape or (1,))) if reader == "nextgen" and not sparse else shape or (1,)
    dim = stream.num_classes if sparse else (shape[-1] if shape else None)
    return dict(zip(_FIELDS, (dim, shape, stream.dtype.name, sparse)))
