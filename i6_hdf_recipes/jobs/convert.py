"""Dump jobs for data that is already in arrays: HDF files, RETURNN datasets and NumPy files."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Callable, Mapping, Sequence

from numpy.typing import DTypeLike

from ..errors import DataError
from ..sources.arrays import ArraySource
from ..sources.base import BlockSource
from ..sources.derived import DurationSource, SequenceFunction, TransformedSource
from ..sources.hdf import HDFSource
from ..sources.returnn.dataset import ReturnnDatasetSource
from ..streams import Stream
from ..support.files import AnyPath, Paths
from .dump import DumpHDFJob, DumpOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class ConvertHDFJob(DumpHDFJob):
    """Merges, filters, re-shards, renames, transforms or repairs HDF files of any writer."""

    one_or_many = (*DumpHDFJob.one_or_many, "function_streams")

    def __init__(
        self,
        files: Paths,
        *,
        streams: Sequence[str] | None = None,
        rename_streams: Mapping[str, str] | None = None,
        rename_tags: Mapping[str, str] | Callable[[str], str] | None = None,
        num_classes: Mapping[str, int] | None = None,
        function: SequenceFunction | None = None,
        function_streams: Stream | Sequence[Stream] | None = None,
        on_repeated: str = "error",
        **options: Unpack[DumpOptions],
    ) -> None:
        """
        The other arguments are those of :class:`HDFSource`.

        :param function: is applied to each sequence after the renaming; see :class:`TransformedSource`
        :param function_streams: what it returns, if that differs from what it gets
        :param options: see :class:`DumpNextGenHDFJob`
        """
        source: BlockSource[Any] = HDFSource(
            files,
            streams=streams,
            rename_streams=rename_streams,
            rename_tags=rename_tags,
            num_classes=num_classes,
            on_repeated=on_repeated,
        )
        if function is not None:
            source = TransformedSource(source, function, function_streams)
        elif function_streams is not None:
            raise DataError("function_streams describes the result of a function; pass that function too")
        super().__init__(source, **options)


class DurationDumpHDFJob(DumpHDFJob):
    """Dumps an alignment in HDF files as rows of class and duration."""

    def __init__(
        self,
        files: Paths,
        stream: str = "classes",
        *,
        name: str = "durations",
        num_classes: int | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """
        :param files: HDF files, or the folders of dumps
        :param stream: their stream with one label per frame
        :param name: of the new stream
        :param num_classes: for files that do not declare it
        :param options: see :class:`DumpNextGenHDFJob`
        """
        alignment = HDFSource(
            files, streams=[stream], num_classes=None if num_classes is None else {stream: num_classes}
        )
        super().__init__(DurationSource(alignment, stream, name=name), **options)


class ReturnnDatasetDumpHDFJob(DumpHDFJob):
    """Dumps one epoch of any RETURNN dataset."""

    def __init__(
        self,
        dataset: Mapping[str, Any],
        *,
        streams: Sequence[str] | None = None,
        rename_streams: Mapping[str, str] | None = None,
        epoch: int | None = None,
        dtypes: Mapping[str, DTypeLike] | None = None,
        num_classes: Mapping[str, int] | None = None,
        on_repeated: str = "error",
        split: bool | None = None,
        returnn_root: AnyPath | None = None,
        returnn_python_exe: AnyPath | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """The arguments are those of :class:`ReturnnDatasetSource` and of :class:`DumpNextGenHDFJob`."""
        source = ReturnnDatasetSource(
            dataset,
            streams=streams,
            rename_streams=rename_streams,
            epoch=epoch,
            dtypes=dtypes,
            num_classes=num_classes,
            on_repeated=on_repeated,
            split=split,
            returnn_root=returnn_root,
            returnn_python_exe=returnn_python_exe,
        )
        super().__init__(source, **options)
        self.rqmt = {"cpu": 2, "mem": 8, "time": 8}

    @classmethod
    def _spelling(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        # Where no epoch is no refusal, it gives the same dump as epoch 1.
        return super()._spelling({**arguments, "epoch": 1} if arguments.get("epoch") is None else arguments)


class ArrayDumpHDFJob(DumpHDFJob):
    """Dumps arrays by tag from ``.npz`` or ``.npy`` files."""

    def __init__(
        self,
        path: AnyPath,
        name: str,
        *,
        tags: AnyPath | None = None,
        kind: str | None = None,
        dtype: DTypeLike | None = None,
        num_classes: int | None = None,
        lengths: AnyPath | None = None,
        encoding: str | None = None,
        **options: Unpack[DumpOptions],
    ) -> None:
        """The arguments are those of :class:`ArraySource` and of :class:`DumpNextGenHDFJob`."""
        source = ArraySource(
            path, name, tags=tags, kind=kind, dtype=dtype, num_classes=num_classes, lengths=lengths, encoding=encoding
        )
        super().__init__(source, **options)
