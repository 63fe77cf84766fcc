"""Finds the Arrow and Parquet files of a corpus, and reads some rows of some columns from them."""

from __future__ import annotations

import abc
import contextlib
import json
import os
from typing import Any, Iterator, Mapping, Sequence

import numpy as np

from ...errors import DataError, MissingFileError, require
from ...support.files import AnyPath, path_of, read_text
from ..index import Scan

_BATCH_BYTES = 2**23
"""Each batch costs over a millisecond, so it should hold a hundred utterances."""
_MAX_PARQUET_ROWS = 2**12
"""Parquet stores a repeated value once, so the size of a row group can say little about that of its rows."""
_END_OF_STREAM = b"\xff\xff\xff\xff\0\0\0\0"


def pyarrow(module: str = "") -> Any:
    return require(f"pyarrow.{module}" if module else "pyarrow", "huggingface")


def data_files(given: AnyPath, scan: Scan) -> list[str]:
    """Return the files that a path stands for, sealed and in the order of their rows."""
    path = path_of(scan.declare(given))
    if not os.path.exists(path):
        raise MissingFileError(f"{path} does not exist; pass a folder or files on this machine, not a name on the Hub")
    if not os.path.isdir(path):
        return [os.path.abspath(path)]
    splits_file, state_file = os.path.join(path, "dataset_dict.json"), os.path.join(path, "state.json")
    if os.path.exists(state_file):
        with _reading_json(state_file, scan) as state:
            if state.get("_indices_data_files"):  # Early versions of datasets saved a selection beside all rows.
                raise DataError(f"{path} holds a selection of rows; save it again after flatten_indices()")
            files = [os.path.abspath(os.path.join(path, entry["filename"])) for entry in state["_data_files"]]
        if missing := [file for file in files if not os.path.isfile(file)]:
            raise MissingFileError(f"{state_file} names {missing[0]}, which does not exist; restore the file")
        return [scan.declare(file) for file in files]
    if not os.path.exists(splits_file):
        raise DataError(
            f"{path} has no state.json, so save_to_disk has not written it, or not to its end; "
            "pass that folder, or a list of the Parquet or Arrow files of one split"
        )
    with _reading_json(splits_file, scan) as content:
        folders = [os.path.join(path, split) for split in content["splits"]]
    if len(folders) != 1:
        raise DataError(f"{path} holds {len(folders)} splits; pass the folder of one: {', '.join(folders)}")
    return data_files(folders[0], scan)


@contextlib.contextmanager
def _reading_json(path: str, scan: Scan) -> Iterator[Any]:
    text = read_text(scan.declare(path))
    try:
        yield json.loads(text)
    except (json.JSONDecodeError, KeyError, TypeError, AttributeError) as error:
        raise DataError(f"{path} is not as save_to_disk writes it ({error!r}); restore the file") from None


@contextlib.contextmanager
def opened(path: str) -> Iterator[DataFile]:
    """Open a file by its content, whatever its name. Damage that shows within the ``with`` block names the file."""
    pa = pyarrow()
    try:
        with pa.OSFile(path) as file:
            start = file.read(6)
            if start.startswith(b"PAR1"):
                yield _ParquetFile(file)
                return
        # In a map, the values of other rows and columns are passed over without being read.
        with pa.memory_map(path) as mapped:
            yield _ArrowFile(mapped, is_stream=start != b"ARROW1")
    except DataError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise DataError(f"{path} is no Arrow or Parquet file, or is damaged ({error}); restore the file") from None


def path_to(name: str, schema: Any) -> list[str]:
    """Return the column and the fields in it that a name such as "translation.de" stands for."""
    return [name] if name in schema.names else name.split(".")


class DataFile(abc.ABC):
    """What both formats share. Each holds its rows in batches."""

    schema: Any

    @abc.abstractmethod
    def _batches(self, names: Sequence[str], rows: np.ndarray | None) -> Iterator[tuple[int, Any]]:
        """Yield at least those batches that have these rows, each after the number of its first row."""

    def may_have_null(self, name: str) -> bool:
        """Say False only if that is known without reading the values."""
        return True

    def read(self, names: Sequence[str], rows: np.ndarray | None = None) -> Iterator[tuple[int, Mapping[str, Any]]]:
        """Yield the rows with these rising numbers, or all, in parts: how many a part has, and its arrays by name."""
        for first, batch in self._batches(names, rows):
            if rows is None:
                own = np.arange(len(batch))
            else:
                own = rows[slice(*rows.searchsorted([first, first + len(batch)]))] - first
            step = max(1, len(batch) * _BATCH_BYTES // (batch.get_total_buffer_size() or 1))
            for start in range(0, len(own), step):
                part = own[start : start + step]
                yield len(part), {name: _take(batch, path_to(name, self.schema), part) for name in names}
            if rows is not None and rows[-1] < first + len(batch):
                return


def _take(batch: Any, path: Sequence[str], rows: np.ndarray) -> Any:
    batch.validate()
    array = batch.column(path[0]).slice(rows[0], rows[-1] + 1 - rows[0])
    array.validate(full=True)  # pyarrow trusts the offsets in a file, and would crash on a damaged one.
    for name in path[1:]:
        array = array.flatten()[array.type.get_field_index(name)]  # Unlike field(), this keeps the outer nulls.
    return array if len(array) == len(rows) else array.take(rows - rows[0])


class _ArrowFile(DataFile):
    """Arrow's stream format, which ``datasets`` writes, or its file format."""

    def __init__(self, mapped: Any, is_stream: bool) -> None:
        self._mapped = mapped
        self._is_stream = is_stream
        self.schema = self._reader([]).schema
        # pyarrow takes a stream that is cut between two batches for a whole one.
        if is_stream and mapped.read_at(len(_END_OF_STREAM), mapped.size() - len(_END_OF_STREAM)) != _END_OF_STREAM:
            raise ValueError("its end is missing")

    def _reader(self, fields: list[int]) -> Any:
        ipc = pyarrow("ipc")
        options = ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        self._mapped.seek(0)
        return (ipc.open_stream if self._is_stream else ipc.open_file)(self._mapped, options=options)

    def _batches(self, names: Sequence[str], rows: np.ndarray | None) -> Iterator[tuple[int, Any]]:
        reader = self._reader(sorted({self.schema.get_field_index(path_to(name, self.schema)[0]) for name in names}))
        first = 0
        for batch in reader if self._is_stream else map(reader.get_batch, range(reader.num_record_batches)):
            yield first, batch
            first += len(batch)


class _ParquetFile(DataFile):
    def __init__(self, file: Any) -> None:
        # With a buffer, a column is read page by page, and not for a whole row group at once.
        options = {"buffer_size": 2**16, "pre_buffer": False, "page_checksum_verification": True}
        self._file = pyarrow("parquet").ParquetFile(file, **options)
        self._groups = [self._file.metadata.row_group(number) for number in range(self._file.num_row_groups)]
        self.schema = self._file.schema_arrow

    def may_have_null(self, name: str) -> bool:
        chunks = [group.column(number) for group in self._groups for number in range(group.num_columns)]
        statistics = [chunk.statistics for chunk in chunks if chunk.path_in_schema == name]
        return not all(known and known.has_null_count and not known.null_count for known in statistics)

    def _batches(self, names: Sequence[str], rows: np.ndarray | None) -> Iterator[tuple[int, Any]]:
        stop = 0
        for number, group in enumerate(self._groups):
            first, stop = stop, stop + group.num_rows
            if rows is not None and rows.searchsorted(first) == rows.searchsorted(stop):
                continue
            size = min(1 + group.num_rows * _BATCH_BYTES // (group.total_byte_size or 1), _MAX_PARQUET_ROWS)
            for batch in self._file.iter_batches(size, [number], list(names), use_threads=False):
                yield first, batch
                first += len(batch)
            if first != stop:
                raise ValueError(f"its row group {number} has other rows than it counts")
