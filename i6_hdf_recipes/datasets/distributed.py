"""The ``DistributeFilesDataset`` that ``HDFData.dataset(distribute=True)`` writes into configs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Sequence

from returnn.config import get_global_config
from returnn.datasets import basic

from ..errors import DataError
from .hdf import FastHDFDataset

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
        self, files: list[str], caching: str | None = None, _share: tuple[int, int] | None = None, **options: Any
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
        share = _share or _share_of_rank(outer.get("name") or "", given)
        self._sub_epochs = _SubEpochs(files, caching, options, outer["random_seed_offset"], share)
        super().__init__(files=files, get_sub_epoch_dataset=self._sub_epochs, **outer)

    def set_sharding(self, num_shards: int, shard_index: int) -> None:
        """Take the part of one of the loader's workers."""
        self._sub_epochs.share = _divided(self._sub_epochs.share, (shard_index, num_shards))

    def __reduce__(self) -> Any:
        arguments = {**self._arguments, "_share": self._sub_epochs.share, "_meta_info_cache": self._meta_info_cache}
        return self._create_from_reduce, (type(self), arguments, {"epoch": self.epoch})


@dataclass
class _SubEpochs:
    """Gives the dataset dict for some of the files."""

    files: list[str]
    caching: str | None
    options: dict[str, Any]
    seed_offset: int
    share: tuple[int, int]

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
            "share": self.share,
            # RETURNN gives all sub-epochs of an epoch the same number, with which they would draw the same noise.
            "random_seed_offset": self.seed_offset + _SEED_STEP * numbers[0],
        }

    def _cached(self, paths: list[str]) -> list[Any]:
        return [CachedFile(path) if self.caching == "returnn" else path for path in paths]


class _ShareOfSubEpoch(FastHDFDataset):
    """Takes every n-th sequence of the order, which gives all ranks the same number and nearly the same lengths."""

    def __init__(self, share: Sequence[int], **options: Any) -> None:
        self._share = share
        super().__init__(_is_part=True, **options)

    def init_seq_order(
        self, epoch: int | None = None, seq_list: Sequence[str] | None = None, seq_order: Sequence[int] | None = None
    ) -> bool:
        super().init_seq_order(epoch, seq_list, seq_order)
        index, count = self._share
        if count > 1:
            order = self.get_current_seq_order()[index::count]
            # The order must be the same on all ranks, but not what derived keys draw.
            common = self.random_seed_offset
            self._random_seed_offset = common + 16127 * index
            super().init_seq_order(epoch, seq_order=order)
            self._random_seed_offset = common
        return True


def _share_of_rank(name: str, given: tuple[int, int]) -> tuple[int, int]:
    """Return which of how many shares this process reads. ``given`` is what RETURNN or an outer dataset asks for."""
    config = get_global_config(raise_exception=False)
    if not config:
        return given
    if config.is_true("use_horovod"):
        raise DataError("distribute works with torch_distributed, but not with Horovod; leave it out")
    # Only rank 0 evaluates, so it needs all. An outer dataset puts its own name before that of an inner one.
    if any(f"{name}_".startswith(f"{each}_") for each in ("dev", "eval", *config.typed_value("eval_datasets", {}))):
        return given
    if given[1] > 1 and (config.typed_value("torch_distributed") or {}).get("dataset_distribution") == "shard":
        return given  # RETURNN has counted the ranks in.
    rank_and_size = getattr(basic, "_get_distributed_rank_and_size", None) or distrib_files._get_rank_and_size
    return _divided(rank_and_size(), given)


def _divided(share: tuple[int, int], part: tuple[int, int]) -> tuple[int, int]:
    return share[0] + share[1] * part[0], share[1] * part[1]
