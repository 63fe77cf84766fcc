"""A forward pass of RETURNN or MiniReturnn as a source."""

from __future__ import annotations

import contextlib
import copy
import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from numpy.typing import DTypeLike

from ...errors import DataError, MissingFileError, check_choice, logger
from ...streams import Stream
from ...streams.block import Block
from ...streams.choice import OutputOptions
from ...support.files import AnyPath, path_of
from ...support.hashing import resolved
from ...support.returnn_config import files_of
from ...support.tags import unpack_tags
from ..base import Source
from ..gather import blocks_from_sequences
from ..index import current_scan
from ..locations import Locations
from .dataset_options import checked_dict, declare_dataset_inputs
from .forward_dataset import without_code
from .forward_order import in_order
from .forward_plan import ForwardPass, plan_pass
from .process import find_returnn, run_with_returnn
from .work_folder import own_working_folder

if TYPE_CHECKING:
    from i6_core.returnn import PtCheckpoint, ReturnnConfig


class ReturnnForwardSource(Source):
    """
    What a model computes for each sequence of a dataset, in a forward pass of RETURNN or MiniReturnn.

    Each shard runs RETURNN in a process of its own, on just its sequences. The config's ``forward_step`` gives the
    outputs, with ``mark_as_output`` or, under MiniReturnn, with ``i6_hdf_recipes.forward.dump_batch``.
    """

    def __init__(
        self,
        config: AnyPath | ReturnnConfig,
        dataset: Mapping[str, Any],
        *,
        checkpoint: AnyPath | PtCheckpoint | None = None,
        returnn_root: AnyPath | None = None,
        returnn_python_exe: AnyPath | None = None,
        device: str = "gpu",
        streams: Sequence[str] | None = None,
        rename_streams: Mapping[str, str] | None = None,
        dtypes: Mapping[str, DTypeLike] | None = None,
        num_classes: Mapping[str, int] | None = None,
    ) -> None:
        """
        :param config: the path of a config file, or i6_core's ``ReturnnConfig``, with the model and ``forward_step``
        :param dataset: its dict, as in a config. All of it is passed, whatever its ``partition_epoch`` or
            ``epoch_wise_filter``.
        :param checkpoint: a path or i6_core's ``PtCheckpoint``; by default what the config's ``load`` or ``model``
            leads to when the dump is planned
        :param returnn_root: the folder with ``rnn.py``; by default ``RETURNN_ROOT`` of the Sisyphus settings, a clone
            at ``recipe/returnn``, or the installed RETURNN
        :param returnn_python_exe: the Python to run it with; by default ``RETURNN_PYTHON_EXE`` of the settings, or
            this one
        :param device: "gpu" or "cpu"; it is in no hash
        :param streams: the outputs to store, and ``<name>_lengths`` for an n-best list; by default all.
            With it, the names are known before the pass has run.
        :param rename_streams: from output to stream name
        :param dtypes: by output, such as ``{"log_probs": "float16"}``
        :param num_classes: by output, for labels that have no ``sparse_dim``
        """
        if isinstance(config, (str, os.PathLike)):
            self.config: Any = config
        elif hasattr(config, "post_config"):
            self.config = copy.deepcopy(config)  # The user may go on to change it, after the job has its id.
        else:
            raise DataError(f"config has type {type(config).__name__}; pass a ReturnnConfig or the path of a config")
        check_choice("device", device, ("gpu", "cpu"))
        options = OutputOptions.checked(streams, dtypes, num_classes)
        self.dataset = checked_dict(dataset)
        self.checkpoint = checkpoint
        self.returnn_root = returnn_root
        self.returnn_python_exe = returnn_python_exe
        self.device = device
        self.streams: Any = options.names
        self.rename_streams = dict(rename_streams) if rename_streams else None
        self.dtypes = options.dtypes
        self.num_classes = options.num_classes
        if self.streams:
            self._new_names(self.streams)

    def arguments(self) -> dict[str, Any]:
        # As in i6_core's jobs, the device is in no hash.
        return {name: value for name, value in super().arguments().items() if name != "device"}

    def stream_names(self) -> list[str] | None:
        return None if self.streams is None else list(self._new_names(self.streams).values())

    def write_task_rqmt(self) -> dict[str, Any]:
        return {"gpu": 1} if self.device == "gpu" else {}

    def runs_outside_code(self) -> bool:
        return True  # A config can import and read anything.

    def tags(self) -> Locations:
        """Write the config, and settle the model and the tags. No weights are loaded."""
        scan, returnn = current_scan(), find_returnn(self.returnn_root, self.returnn_python_exe)
        origin, workdir = "the forward pass", os.path.abspath(scan.workdir)
        if isinstance(self.config, (str, os.PathLike)):
            config_file = _declared_file(path_of(self.config), "config")
            origin += f" of {path_of(self.config)}"
        else:
            config_file = _write_config(self.config, workdir)
        checkpoint = None
        if self.checkpoint is not None:
            checkpoint = path_of(resolved(self.checkpoint))
            if not os.path.exists(checkpoint) and os.path.exists(f"{checkpoint}.pt"):  # RETURNN takes it either way.
                checkpoint += ".pt"
            checkpoint = _declared_file(checkpoint, "checkpoint")
        declare_dataset_inputs(self.dataset, scan)
        options = OutputOptions(self.streams, self.dtypes, self.num_classes)
        forward_pass = ForwardPass(origin, config_file, without_code(self.dataset), options, workdir, checkpoint)

        call = (plan_pass, forward_pass, self.device, scan.wanted is None, scan.is_listed)
        model, may_drop, tags, skipped = run_with_returnn(returnn, origin, *call)
        if checkpoint not in (None, model["checkpoint"]):
            raise DataError(f"RETURNN would load {model['checkpoint']} in place of {checkpoint}; rename one of them")
        files = [_declared_file(path, "checkpoint") for path in files_of(model)]
        logger.info("%s runs %s", origin, " with ".join(files) or "a random model")
        scan.model = model
        shared = returnn, replace(forward_pass, checkpoint=model["checkpoint"], model_files=files, may_drop=may_drop)
        skipped = list(unpack_tags(skipped)) if scan.wanted is None else []  # For wanted tags, on_missing decides.
        scan.excluded.update(dict.fromkeys(skipped, "skipped by the dataset"))
        return Locations(((tag, None) for tag in [*unpack_tags(tags), *skipped]), origin=origin, shared=shared)

    def read(self, tags: Locations) -> Iterator[Block]:
        """Run RETURNN. It yields blocks, since only the running pass tells the streams, with their classes and axes."""
        (returnn, forward_pass), origin = tags.shared, tags.origin
        os.makedirs(forward_pass.workdir, exist_ok=True)  # A lost shard may be written again after the report.
        if not os.path.exists(forward_pass.config_file):
            _write_config(self.config, forward_pass.workdir)
        # The device is not in the plan, so that a dump can be resumed on another one.
        call = (_run_shard, forward_pass, list(tags), self.device)
        with contextlib.ExitStack() as stack:
            messages = run_with_returnn(returnn, origin, *call, folder=stack.enter_context(own_working_folder()))
            stack.callback(messages.close)
            streams = self._ordered(next(messages), origin)
            names = self._new_names([stream.name for stream in streams])
            sequences = ((tag, {names[name]: array for name, array in data.items()}) for tag, data in messages)
            ordered = in_order(origin, list(tags), sequences, forward_pass.may_drop)
            yield from blocks_from_sequences(origin, [s.renamed(names[s.name]) for s in streams], ordered)

    def _ordered(self, streams: list[Stream], origin: str) -> list[Stream]:
        """Return the streams that the pass gives as :meth:`stream_names` has promised them."""
        if self.streams is None:
            return streams
        by_name = {stream.name: stream for stream in streams}
        for name in by_name:
            if name not in self.streams:
                raise DataError(f"{origin} stores the lengths of an n-best list as {name!r}; add that to streams")
        return [by_name[name] for name in self.streams]

    def _new_names(self, names: list[str]) -> dict[str, str]:
        renamed = self.rename_streams or {}
        for name in renamed:
            if name not in names:
                raise DataError(f"rename_streams has {name!r}, which is no stream of the forward pass: {names}")
        return {name: renamed.get(name, name) for name in names}


def _run_shard(forward_pass: ForwardPass, tags: list[str], device: str) -> None:
    from .forward_shard import run_shard  # It imports RETURNN, which only that process is sure to have.

    run_shard(forward_pass, tags, device)


def _declared_file(path: str, what: str) -> str:
    if not os.path.isfile(current_scan().declare(path)):
        raise MissingFileError(f"the {what} {path} does not exist or is no file; check the path")
    return os.path.abspath(path)


def _write_config(config: Any, folder: str) -> str:
    config = copy.deepcopy(config)  # i6_core's writer puts the values of all paths into the object itself.
    config.black_formatting = False  # It only tidies the file, and the task may not find the program.
    path = os.path.join(folder, "returnn.config")
    config.write(path)
    return path
