"""Any HDF files in a RETURNN config, without a copy."""

from __future__ import annotations

import os
from typing import Any, Mapping, Sequence

from .._sisyphus import Job, sis_hash_helper, tk
from ..errors import DataError
from ..support.files import Paths, as_list
from ..support.hashing import normalise
from .dataset_dicts import check_reader, dataset_of
from .extern_data import SameTime, extern_data_of
from .part import Part
from .views import Joined, Renamed, View


class HDFData:
    """
    The streams of a dump job or of any writer's HDF files, as the entries of a RETURNN config.

    Nothing is copied, and no file is opened before the config is written. The object never changes: :meth:`select`,
    :meth:`rename` and :meth:`join` each return a new one.
    """

    def __init__(
        self, files: Job | Paths, *, dims: Mapping[str, Any] | None = None, restore_shapes: bool = False
    ) -> None:
        """
        :param files: a dump job of this package, or one or more HDF files that hold the same streams
        :param dims: the number of classes of each stream whose files do not declare it, by its name in the files. A
            number may be a job's output variable. None says that a stream's integers are no classes.
        :param restore_shapes: for another writer's files with a stream ``sizes``: give each sequence its own shape
            again, as ``FastHDFDataset`` can
        """
        self._view: View
        if isinstance(files, Job) and hasattr(files, "recipe"):
            if dims or restore_shapes:
                raise DataError("a dump job declares its streams itself; leave out dims and restore_shapes")
            self._view = part_of_dump(files)
        else:
            self._view = Part(_as_paths(files), dims=normalise(dict(dims or {})), restore_shapes=bool(restore_shapes))

    def select(self, *streams: str | Sequence[str]) -> HDFData:
        """
        Return the same sequences with only these streams.

        :param streams: their names, one by one or as a list
        """
        names = list(dict.fromkeys(name for some in streams for name in as_list(some)))
        if not names:
            raise DataError("no streams were chosen; name at least one")
        return self._of(self._view.select(names))

    def rename(self, names: Mapping[str, str]) -> HDFData:
        """
        Return the same data with new names for some streams.

        :param names: from the present name to the new one, such as ``{"data": "classes"}``
        """
        if not isinstance(names, Mapping) or not all(isinstance(name, str) and name for name in names.values()):
            raise DataError(f"rename got {names!r}; pass a dict from old names to new ones")
        if not names:
            return self
        return self._of(Renamed(self._view, dict(names)))

    def join(self, *others: HDFData) -> HDFData:
        """
        Return these sequences with the streams of the others added, matched by tag.

        :param others: data that has every tag of this one, in any order, and streams of other names
        """
        views: list[View] = []
        for data in (self, *others):
            if not isinstance(data, HDFData):
                raise DataError(f"cannot join a {type(data).__name__}; wrap each job or list of files in HDFData")
            # With nested joins made flat, a.join(b).join(c) and a.join(b, c) have the same hash.
            views += data._view.views if isinstance(data._view, Joined) else [data._view]
        if not others:
            return self
        return self._of(Joined(tuple(views)))

    def dataset(self, reader: str = "fast", *, streams: Sequence[str] | None = None, **options: Any) -> dict[str, Any]:
        """
        Return the dataset dict for a ``ReturnnConfig``. Its files are cached as ``HDF_FILE_CACHING`` says.

        :param reader: "fast" for ``FastHDFDataset``, "hdf" for ``HDFDataset``, or "nextgen" for ``NextGenHDFDataset``.
            To select, rename or join, the two stock readers are put inside a ``MetaDataset``.
        :param streams: short for :meth:`select`
        :param options: more entries, such as ``seq_ordering``. In a ``MetaDataset`` they go to the first dataset, which
            controls the order. The fast reader's ``sort_by`` is by default the first stream with a time axis.
        """
        return dataset_of(self._view_for(reader, streams), reader, options)

    def extern_data(
        self,
        reader: str = "fast",
        *,
        streams: Sequence[str] | None = None,
        same_time: SameTime = None,
        infer_same_time: bool = True,
    ) -> Any:
        """
        Return the ``extern_data`` that fits :meth:`dataset`. Values such as ``["classes"]["dim"]`` are delayed.

        If not even the names of the streams are known yet, all of it is one delayed value.

        :param reader: the one given to :meth:`dataset`, since the shapes depend on it
        :param streams: short for :meth:`select`
        :param same_time: groups of streams that are to share one time dim, such as ``[["features", "classes"]]``. In
            each sequence, they must have the same length.
        :param infer_same_time: whether streams also share a time dim if their dump job checked that their lengths
            are equal
        """
        return extern_data_of(self._view_for(reader, streams), reader, same_time, infer_same_time)

    def _view_for(self, reader: str, streams: Sequence[str] | None) -> View:
        check_reader(self._view, reader)
        return self._view if streams is None else self.select(streams)._view

    @classmethod
    def _of(cls, view: View) -> HDFData:
        data = cls.__new__(cls)
        data._view = view
        return data

    def __repr__(self) -> str:
        names = self._view.known_names() or "streams not known yet"
        return f"<HDFData: {names} from {', '.join(part.files[0].get_path() for part in self._view.parts())}>"

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper(("i6_hdf_recipes.HDFData", self._view.identity())))


def part_of_dump(job: Job) -> Part:
    """
    Return the view of all that a job writes.

    :param job: a dump job
    """
    names = job.recipe.stream_names()
    return Part(
        tuple(job.out_hdf_files),
        report=job.out_report,
        layout=job.recipe.layout,
        names=None if names is None else tuple(names),
        equal_lengths=job.recipe.equal_lengths(),
    )


def _as_paths(files: Any) -> tuple[tk.Path, ...]:
    paths = []
    for file in as_list(files):
        if isinstance(file, tk.Path):
            paths.append(file)
        elif isinstance(file, (str, os.PathLike)):
            paths.append(tk.Path(os.fspath(file)))
        else:
            raise DataError(
                f"HDFData takes one dump job of this package or HDF files, but got a {type(file).__name__}; "
                "pass another job's output files, and put several jobs together with join"
            )
    if not paths:
        raise DataError("the list of HDF files is empty; pass at least one")
    return tuple(paths)
