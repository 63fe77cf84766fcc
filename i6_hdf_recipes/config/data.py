"""Any HDF files in a RETURNN config, without a copy."""

from __future__ import annotations

import copy
import os
from typing import Any, Callable, Mapping, Sequence

from .._sisyphus import Job, sis_hash_helper, tk
from ..derivation import Derivation
from ..errors import DataError
from ..streams import Stream
from ..support.files import Paths, as_list
from ..support.hashing import normalise
from .dataset_dicts import check_reader, check_spelling, dataset_of
from .distributed import distributed_dataset_of
from .extern_data import SameTime, extern_data_of
from .files import Files
from .views import Concatenated, Derived, Joined, Renamed, Stored, View


class HDFData:
    """
    The streams of a dump job or of any writer's HDF files, as the entries of a RETURNN config.

    Nothing is copied, and no file is opened before the config is written. The object never changes: its methods return
    a new one.
    """

    _infer_in_hash = True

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
            self._view = Stored(files_of_job(files))
            return
        paths = tuple(map(_as_path, as_list(files)))
        if not paths:
            raise DataError("the list of HDF files is empty; pass at least one")
        recipe = getattr(paths[0].creator, "recipe", None)
        groups = recipe.equal_lengths() if hasattr(recipe, "equal_lengths") else ()  # type: ignore[union-attr]
        dims = normalise(dict(dims or {}))
        self._view = Stored(Files(paths, planned_groups=groups, dims=dims, restore_shapes=bool(restore_shapes)))

    def select(self, *streams: str | Sequence[str]) -> HDFData:
        """Return the same sequences with only these streams, which are named one by one or in a list."""
        names = list(dict.fromkeys(name for some in streams for name in as_list(some)))
        if not names:
            raise DataError("no streams were chosen; name at least one")
        return self._of(self._view.select(names))

    def rename(self, names: Mapping[str, str]) -> HDFData:
        """Return the same data with new names for some streams, such as ``{"data": "classes"}``."""
        if not isinstance(names, Mapping) or not all(isinstance(name, str) and name for name in names.values()):
            raise DataError(f"rename got {names!r}; pass a dict from old names to new ones")
        return self._of(Renamed(self._view, dict(names))) if names else self

    def join(self, *others: HDFData) -> HDFData:
        """Return these sequences with the streams of the others, which need every tag of this one, in any order."""
        return self._combined(Joined, "join", others)

    def concat(self, *others: HDFData) -> HDFData:
        """Return the sequences of this corpus and then of the others, which have the same streams."""
        return self._combined(Concatenated, "concat", others)

    def derive(
        self,
        name: str,
        source: str,
        *,
        audio: Mapping[str, Any] | None = None,
        vocab: Mapping[str, Any] | None = None,
        delay: str | int | None = None,
        function: Callable[..., Any] | None = None,
        stream: Stream | None = None,
        targets_post_process: Any = None,
    ) -> HDFData:
        """
        Return the same data with one more key, which is computed whenever a sequence is read. Choose one of four kinds.

        :param name: of the new key. If it is that of the source, the key takes its place.
        :param source: a stream, or another derived key
        :param audio: samples or features, by the ``audio`` dict of ``OggZipDataset``
        :param vocab: labels for a string, by the ``targets`` dict of ``OggZipDataset``
        :param delay: this label, by name or id, and then all labels but the last
        :param function: ``function(value, random_state)``, from a module that can be imported
        :param stream: describes what the function gives, if it changes the dtype or shape
        :param targets_post_process: changes the text before ``vocab`` gets it, as in ``OggZipDataset``
        """
        kinds = {"audio": audio, "vocab": vocab, "delay": delay, "function": function}
        given = {**kinds, "stream": stream, "targets_post_process": targets_post_process}
        # Users go on to change their dicts for the dev set.
        options = copy.deepcopy({option: value for option, value in given.items() if value is not None})
        Derivation.parse(name, {"from": source, **options})
        normalise(options, for_job=True)  # It refuses a lambda, which could reach neither a hash nor the trainer.
        return self._of(Derived(self._view, name, source, options))

    def dataset(
        self, reader: str = "fast", *, streams: Sequence[str] | None = None, distribute: bool = False, **options: Any
    ) -> dict[str, Any]:
        """
        Return the dataset dict for a ``ReturnnConfig``. Its files are cached as ``HDF_FILE_CACHING`` says.

        :param reader: "fast" for ``FastHDFDataset``, "hdf" for ``HDFDataset``, or "nextgen" for ``NextGenHDFDataset``.
            To select, rename or join, the two stock readers are put inside a ``MetaDataset``.
        :param streams: short for :meth:`select`
        :param distribute: write a ``DistributeFilesDataset``, whose sub-epochs each open and cache only some files
        :param options: more entries, such as ``seq_ordering``. In a ``MetaDataset`` they go to the first dataset, which
            controls the order. The fast reader's ``sort_by`` is by default the first stream with a time axis.
        """
        check_spelling(options)
        build = distributed_dataset_of if distribute else dataset_of
        return build(self._view_for(reader, streams), reader, options)

    def extern_data(
        self,
        reader: str = "fast",
        *,
        streams: Sequence[str] | None = None,
        same_time: SameTime = None,
        infer_same_time: bool = True,
        vocab: bool = False,
    ) -> Any:
        """
        Return the ``extern_data`` that fits :meth:`dataset`. Values such as ``["classes"]["dim"]`` are delayed.

        If not even the names of the streams are known yet, all of it is one delayed value.

        :param reader: the one given to :meth:`dataset`, since the shapes depend on it
        :param streams: short for :meth:`select`
        :param same_time: groups of streams that are to share one time dim, such as ``[["features", "classes"]]``
        :param infer_same_time: also share one where a dump has checked the lengths, and with a delayed key
        :param vocab: also give a ``vocab`` to stored labels whose classes have names. Derived labels always have it.
        """
        view = self._view_for(reader, streams)
        return extern_data_of(view, reader, same_time, infer_same_time, vocab, self._infer_in_hash)

    def _view_for(self, reader: str, streams: Sequence[str] | None) -> View:
        view = self._view if streams is None else self.select(streams)._view
        check_reader(view, reader)
        return view

    def _combined(self, kind: Any, verb: str, others: Sequence[HDFData]) -> HDFData:
        views: list[View] = []
        for data in (self, *others):
            if not isinstance(data, HDFData):
                raise DataError(f"cannot {verb} a {type(data).__name__}; wrap each job or list of files in HDFData")
            # With nested calls made flat, a.join(b).join(c) and a.join(b, c) have the same hash.
            views += data._view.views if isinstance(data._view, kind) else [data._view]
        return self._of(kind(tuple(views))) if others else self

    @classmethod
    def _of(cls, view: View) -> HDFData:
        data = cls.__new__(cls)
        data._view = view
        return data

    def __repr__(self) -> str:
        keys = self._view.keys(read=False)
        names = "streams not known yet" if keys.is_open else list(keys)
        return f"<HDFData: {names} from {', '.join(files.paths[0].get_path() for files in self._view.all_files())}>"

    def _sis_hash(self) -> bytes:
        return bytes(sis_hash_helper(("i6_hdf_recipes.HDFData", self._view.identity())))


class DataOfJob(HDFData):
    """For ``job.extern_data()``, whose hash is in the ids of trainings, and holds no time dims that are inferred."""

    _infer_in_hash = False


def files_of_job(job: Job) -> Files:
    recipe = job.recipe
    names = recipe.stream_names()
    names = None if names is None else tuple(names)
    return Files(tuple(job.out_hdf_files), job.out_report, recipe.layout, names, recipe.equal_lengths())


def _as_path(file: Any) -> tk.Path:
    if isinstance(file, tk.Path):
        return file
    if isinstance(file, (str, os.PathLike)):
        return tk.Path(os.fspath(file))
    raise DataError(
        f"HDFData takes one dump job of this package or HDF files, but got a {type(file).__name__}; "
        "pass another job's output files, and put several jobs together with join or concat"
    )
