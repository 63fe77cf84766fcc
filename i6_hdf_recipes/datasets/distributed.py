"""The ``DistributeFilesDataset`` that ``HDFData.dataset(distribute=True)`` writes into configs."""

from __future__ import annotations

import functools
import os
from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np
from returnn.config import get_global_config
from returnn.datasets import init_dataset

from ..errors import DataError
from .hdf import FastHDFDataset
from .surroundings import enclosing_datasets

try:
    from returnn.datasets import distrib_files
    from returnn.util.file_cache import CachedFile
except ImportError as error:
    raise DataError("this RETURNN has no DistributeFilesDataset; leave out distribute, or use a newer one") from error

_OUTER_OPTIONS = (
    *("name", "partition_epoch", "random_seed_offset", "estimated_num_seqs"),
    *("chunking", "min_chunk_size", "chunking_variance", "context_window"),
    *("use_worker_proc", "preload_next_n_sub_epochs", "buffer_size", "_meta_info_cache"),
)
_SEED_STEP = 1009
"""Seeds count up with the epochs, so those that are to differ lie this far apart."""


class DistributedHDFDataset(distrib_files.DistributeFilesDataset):
    """
    Takes the options of ``FastHDFDataset``, and opens only some of the files in each sub-epoch.

    The ranks share out the sequences of those files, not the files. RETURNN ends a sub-epoch as soon as one rank has
    run out, so shares of whole files would lose all by which they differ in size. Besides, ``distrib_shard_files``
    shards twice in many releases, and cannot be pickled in some.
    """

    def __init__(
        self, files: list[str], caching: str | None = None, _rank: tuple[int, int] | None = None, **options: Any
    ) -> None:
        """
        :param caching: None, "cf" or "returnn", for the files of the sub-epoch
        :param options: an entry of ``join`` may say ``paired``: its n-th file has the tags of the n-th of ``files``
        """
        for name in ("distrib_shard_files", "sharding_fix"):
            if not options.pop(name, True):
                raise DataError(f"with distribute, the ranks always share out the sequences; leave out {name}")
        given = options.pop("_shard_index", 0), options.pop("_num_shards", 1)
        if options.get("random_seed_offset") is None:
            # RETURNN's default differs from rank to rank, and so would the files of a sub-epoch.
            config = get_global_config(raise_exception=False)
            options["random_seed_offset"] = config.int("dataset_random_seed_offset", 0) if config else 0
        self._arguments = {"files": files, "caching": caching, **options}
        outer = {name: options.pop(name) for name in _OUTER_OPTIONS if name in options}
        outer.setdefault("buffer_size", 64)
        # A config's `batching` arrives here too, and is meant for the sequences.
        outer["seq_ordering"] = "default" if options.setdefault("seq_ordering", "default") == "default" else "random"
        outer["fixed_random_seed"] = options.get("fixed_random_seed")
        names = [outer.get("name"), *(dataset.name for dataset, _ in enclosing_datasets(self))]
        self._rank = _rank or _rank_and_size(names[-1])
        self._sub_epochs = _SubEpochs(files, caching, options, outer["random_seed_offset"])
        super().__init__(files=files, get_sub_epoch_dataset=self._sub_epochs, **outer)
        self._shard_index, self._num_shards = given  # The constructors of older releases do not take them.

    def init_seq_order(self, epoch: int | None = None, seq_list: Any = None, seq_order: Any = None) -> bool:
        # The shard that RETURNN asks for, as for one of the loader's workers, is a part of the rank's share.
        (rank, size), index, count = self._rank, self._shard_index, self._num_shards
        self._sub_epochs.share = rank + size * index, size * count
        self._shard_index, self._num_shards = 0, 1  # Or the parent would share out the files too.
        try:
            return bool(super().init_seq_order(epoch, seq_list, seq_order))
        finally:
            self._shard_index, self._num_shards = index, count

    # The parent knows these three only once an epoch has begun, but a PostprocessingDataset asks before that.

    def get_data_dtype(self, key: str) -> Any:
        return self._first_file.get_data_dtype(key)

    def get_data_shape(self, key: str) -> Any:
        return self._first_file.get_data_shape(key)

    def is_data_sparse(self, key: str) -> Any:
        return self._first_file.is_data_sparse(key)

    @functools.cached_property
    def _first_file(self) -> Any:
        return init_dataset(self._sub_epochs(self.files[:1]))

    def __reduce__(self) -> Any:
        state = ("_rank", "_shard_index", "_num_shards", "_meta_info_cache")
        arguments = {**self._arguments, **{name: getattr(self, name) for name in state}}
        return self._create_from_reduce, (type(self), arguments, {"epoch": self.epoch})


@dataclass
class _SubEpochs:
    files: list[str]
    caching: str | None
    options: dict[str, Any]
    seed_offset: int
    share: tuple[int, int] = (0, 1)

    def __call__(self, files: list[str]) -> dict[str, Any]:
        number_of = {file: number for number, file in enumerate(self.files)}
        numbers = [number_of[file] for file in files]
        join = []
        for entry in map(dict, self.options.get("join") or ()):
            paths = [entry["files"][number] for number in numbers] if entry.pop("paired", False) else entry["files"]
            join.append({**entry, "files": self._cached(paths)})
        return {
            "use_cache_manager": self.caching == "cf",
            **self.options,
            "class": _ShareOfSubEpoch,
            "files": self._cached(files),
            "join": join,
            "_shard_index": self.share[0],
            "_num_shards": self.share[1],
            # RETURNN gives all sub-epochs of an epoch the same number, with which they would draw the same noise.
            "random_seed_offset": self.seed_offset + _SEED_STEP * numbers[0],
        }

    def _cached(self, paths: list[str]) -> list[Any]:
        return [CachedFile(path) if self.caching == "returnn" else path for path in paths]


class _ShareOfSubEpoch(FastHDFDataset):
    """Takes every n-th sequence of the order, which gives all ranks the same number and nearly the same lengths."""

    def __init__(self, _shard_index: int, _num_shards: int, **options: Any) -> None:
        self._share = _shard_index, _num_shards  # They are not passed on, since older releases cannot shard.
        super().__init__(_is_part=True, **options)

    def init_seq_order(
        self, epoch: int | None = None, seq_list: Sequence[str] | None = None, seq_order: Sequence[int] | None = None
    ) -> bool:
        super().init_seq_order(epoch, seq_list, seq_order)
        index, count = self._share
        if count > 1:
            order: Any = self.get_current_seq_order()
            # RETURNN drops the last batches of the rank that has more. They must not be the same in every epoch.
            # Steps of the golden ratio spread the starts evenly, however many epochs there are.
            if self.seq_ordering == "default":
                order = np.roll(order, int(((epoch or 1) - 1) * 0.618 * len(order)))
            order = order[index::count]
            # The order must be the same on all ranks, but not what derived keys draw.
            common = self.random_seed_offset
            self._random_seed_offset = common + 16127 * index
            super().init_seq_order(epoch, seq_order=order)
            self._random_seed_offset = common
        return True


def _rank_and_size(name: str | None) -> tuple[int, int]:
    """Return which of how many shares this process reads. RETURNN gives the ``name`` to the outermost dataset."""
    config = get_global_config(raise_exception=False)
    if config and config.is_true("use_horovod"):
        raise DataError("distribute works with torch_distributed, but not with Horovod; leave it out")
    options = config.typed_value("torch_distributed") if config else None
    if options is None or options.get("dataset_distribution") == "shard":  # RETURNN then asks for each rank's shard.
        return 0, 1
    if name in ("dev", "eval", *config.typed_value("eval_datasets", {})):  # Only rank 0 evaluates, so it needs all.
        return 0, 1
    # PyTorch itself goes by these. Unlike RETURNN's context, they are also there in the workers of every release.
    rank, size = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if size > 1 and name != "train":
        raise DataError(
            f"distribute cannot tell whether the ranks are to share out the dataset {name!r}, as happens inside a "
            "MultiProcDataset; take that away, or put 'dataset_distribution': 'shard' into torch_distributed"
        )
    return rank, size
