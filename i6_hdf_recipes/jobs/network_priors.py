"""The job that takes the priors of a factored hybrid model from the network itself."""

from __future__ import annotations

import functools
import json
import os
import sys
import types
from typing import Any, Callable, Iterator, Mapping

import numpy as np

from .._sisyphus import Task
from ..errors import DataError, check_choice
from ..hdf.read.reader import HDFReader
from ..hdf.shards import expand_folders
from ..statistics import FLOOR
from ..statistics.network import PosteriorSums, check_options, choose_sequences, sum_posteriors
from ..support.arrays import offsets_of
from ..support.atomic import open_whole, write_text
from ..support.files import Paths, path_of
from ..support.hashing import resolved
from ..support.inputs import Seal, first_changed, seal_of
from .statistics import PriorFilesJob

_SEALS = "inputs.json"
_SMALL_RQMT = {"cpu": 1, "mem": 2, "time": 1}


class NetworkPriorsJob(PriorFilesJob):
    """
    Computes :func:`statistics.network_priors` in array tasks, and writes the files that RASR reads.

    The model runs in the worker's own Python. ``rqmt`` is for those tasks alone, so ``job.rqmt["gpu"] = 1`` gives
    each a GPU.
    """

    def __init__(
        self,
        files: Paths,
        stream: str,
        make_model: Callable[..., Any],
        model_args: Mapping[str, Any] | None = None,
        *,
        context: str = "triphone",
        share: float = 1,
        seed: int = 0,
        floor: float = FLOOR,
        num_shards: int = 1,
    ) -> None:
        """
        :param files: HDF files of any writer
        :param stream: the name of the features
        :param make_model: a function or class at the top level of a module, which each task calls to get the model.
            Its module and name enter the hash, but not its code.
        :param model_args: its keyword arguments. Paths among them, such as a checkpoint, are inputs of the job, and
            arrive as strings. A job's variable arrives as its value.
        :param context: "triphone", or "diphone" for no priors of the right context
        :param share: of the sequences to use, above 0 and at most 1
        :param seed: chooses those sequences, whatever ``num_shards`` is
        :param floor: smaller probabilities are raised to this, and not normalised again
        :param num_shards: the number of tasks, which get about as many frames each
        """
        # Being callable is not enough: so are a Sisyphus path and a ready-made PyTorch model.
        if not isinstance(make_model, (types.FunctionType, type, functools.partial)):
            raise DataError(f"make_model is {make_model!r:.80}; pass a function that makes the model")
        if not isinstance(model_args, (Mapping, type(None))):
            raise DataError(f"model_args is {model_args!r:.80}; pass a dict of keyword arguments for make_model")
        check_choice("context", context, ("triphone", "diphone"))
        check_options(share, seed, floor)
        if not isinstance(num_shards, (int, np.integer)) or num_shards < 1:
            raise DataError(f"num_shards is {num_shards!r}; pass a positive integer")
        super().__init__(files)
        self.stream = stream
        self.make_model = make_model
        self.model_args = dict(model_args or {})
        self.context = context
        self.share = share
        self.seed = seed
        self.floor = floor
        self.num_shards = int(num_shards)

        self.out_left_prior, self.out_left_txt_file, self.out_left_png_file = self._output_paths("left")
        self.out_center_prior, self.out_center_txt_file, self.out_center_png_file = self._output_paths("center")
        self.out_right_prior = self.out_right_txt_file = self.out_right_png_file = None
        if context == "triphone":
            self.out_right_prior, self.out_right_txt_file, self.out_right_png_file = self._output_paths("right")

        self.rqmt = {"cpu": 1, "mem": 4, "time": 8}

    def tasks(self) -> Iterator[Task]:
        shards = list(range(self.num_shards))
        yield Task("plan", resume="plan", rqmt={**_SMALL_RQMT, "time": 4})
        yield Task("accumulate", resume="accumulate", rqmt=self.rqmt, args=shards)
        yield Task("merge", resume="merge", rqmt=dict(_SMALL_RQMT), mini_task=True)

    def plan(self) -> None:
        """Seal and verify the inputs, choose the sequences, and deal them out to the shards."""
        # A checkpoint may also be a plain string, which Sisyphus takes for no input.
        arguments = [self.model_args, getattr(self.make_model, "args", ()), getattr(self.make_model, "keywords", ())]
        paths = [*expand_folders(self.files), *map(path_of, self._sis_inputs), *_strings_in(resolved(arguments))]
        seals = {path: seal for path in paths if (seal := seal_of(path))}
        with HDFReader(self.files, [self.stream]) as reader:
            positions = choose_sequences(reader, self.stream, self.share, self.seed)
            starts = offsets_of(reader.lengths(self.stream)[positions])
        # A sequence goes to the shard into whose share of the frames its start falls. A shard may stay empty.
        shard_numbers = starts[:-1] * self.num_shards // starts[-1]
        for number, part in enumerate(np.split(positions, shard_numbers.searchsorted(range(1, self.num_shards)))):
            with open_whole(f"positions.{number}.npy") as file:
                np.save(file, part)
        write_text(_SEALS, [json.dumps(seals)])

    def accumulate(self, number: int) -> None:
        """Run the model over the sequences of one shard, and save the sums of its posteriors."""
        _check_seals()
        self.use_requested_cpus()
        if "torch" in sys.modules:  # The module of make_model has imported it, and so it has missed that setting.
            sys.modules["torch"].set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
        model = self.make_model(**resolved(self.model_args))
        triphone = self.context == "triphone"
        if triphone and not hasattr(model, "right"):
            raise DataError("the model has no method right(); add it, or pass context='diphone'")
        with HDFReader(self.files, [self.stream]) as reader:
            sums = sum_posteriors(reader, self.stream, np.load(f"positions.{number}.npy"), model, triphone)
            if self.num_shards > 1:  # Every task also takes one common sequence, which shows if their models differ.
                common = np.load("positions.0.npy")[:1]
                sum_posteriors(reader, self.stream, common, model, False).save(f"probe.{number}.npz")
        _check_seals()
        sums.save(f"sums.{number}.npz")

    def merge(self) -> None:
        """Add up the sums of all shards, so that each counts by its frames, and write the priors."""
        sums = PosteriorSums(0, {})
        for number in range(self.num_shards):
            if number and PosteriorSums.load(f"probe.{number}.npz").differs_from(PosteriorSums.load("probe.0.npz")):
                raise DataError(
                    f"the models of shards 0 and {number} give different posteriors for the same sequence; let "
                    "make_model load fixed weights and switch to evaluation mode, and delete the job's folder"
                )
            sums.add(PosteriorSums.load(f"sums.{number}.npz"))
        self._save(self.out_left_prior, sums.priors(self.floor).tables())

    @classmethod
    def _spelling(cls, arguments: dict[str, Any]) -> dict[str, Any]:
        return super()._spelling({**arguments, "model_args": arguments.get("model_args") or None})


def _strings_in(value: Any) -> list[str]:
    if isinstance(value, (dict, list, tuple)):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _strings_in(item)]
    return [value] if isinstance(value, str) and "\0" not in value else []


def _check_seals() -> None:
    with open(_SEALS, encoding="utf-8") as file:
        seals = {path: Seal(*seal) for path, seal in json.load(file).items()}
    if changed := first_changed(seals):
        raise DataError(f"{changed} was changed after the job was planned; delete the job's folder to plan again")
