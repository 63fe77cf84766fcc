"""A forward pass of RETURNN or MiniReturnn as a source."""

from __future__ import annotations

import contextlib
import copy
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Iterator, Mapping, Sequence

from ...errors import DataError, MissingFileError, check_choice
from ...streams import Stream
from ...streams.block import Block
from ...support.files import AnyPath, path_of
from ...support.hashing import resolved
from ...support.tags import unpack_tags
from ..base import BlockSource
from ..gather import blocks_from_sequences
from ..index import Index, Scan
from .dataset_options import declare_dataset_inputs
from .forward_call import ForwardPass, list_tags, run_pass
from .forward_dataset import whole_dataset
from .forward_options import OutputOptions
from .forward_order import in_order
from .process import Returnn, find_returnn, run_with_returnn

if TYPE_CHECKING:
    from i6_core.returnn import PtCheckpoint, ReturnnConfig
    from numpy.typing import DTypeLike


@dataclass(frozen=True)
class ForwardIndex(Index):
    """The tags of the dataset, and all that a shard needs to run RETURNN on some of them."""

    returnn: Returnn
    forward_pass: ForwardPass
    workdir: str


class ReturnnForwardSource(BlockSource[ForwardIndex]):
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
        :param dataset: its dict, as in a config. All of it is passed, whatever its ``partition_epoch``.
        :param checkpoint: a path or i6_core's ``PtCheckpoint``; by default the config's ``load``
        :param returnn_root: the folder with ``rnn.py``; by default ``RETURNN_ROOT`` of the Sisyphus settings, a clone
            at ``recipe/returnn``, or the installed RETURNN
        :param returnn_python_exe: the Python to run it with; by default ``RETURNN_PYTHON_EXE`` of the settings, or
            this one
        :param device: "gpu" or "cpu"; it is in no hash
        :param streams: the outputs to store, and ``<name>_lengths`` for an n-best list; by default all but strings.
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
        if not isinstance(dataset, Mapping) or "class" not in dataset:
            raise DataError(f"expected a dataset dict with the key 'class', got {dataset!r:.200}")
        check_choice("device", device, ("gpu", "cpu"))
        options = OutputOptions.checked(streams, dtypes, num_classes)
        self.dataset = dict(dataset)
        self.checkpoint = checkpoint
        self.returnn_root = returnn_root
        self.returnn_python_exe = returnn_python_exe
        self.device = device
        self.streams = options.names
        self.rename_streams = dict(rename_streams) if rename_streams else None
        self.dtypes = options.dtypes
        self.num_classes = options.num_classes
        if self.streams:
            self._new_names(self.streams)

    def arguments(self) -> dict[str, Any]:
        """Return what identifies the source. As in i6_core's jobs, the device is no part of that."""
        return {name: value for name, value in super().arguments().items() if name != "device"}

    def stream_names(self) -> list[str] | None:
        """Return the names of the streams if the user has listed them."""
        return None if self.streams is None else list(self._new_names(self.streams).values())

    def write_task_rqmt(self) -> dict[str, Any]:
        """Ask for a GPU, unless the pass runs on the CPU."""
        return {"gpu": 1} if self.device == "gpu" else {}

    def runs_outside_code(self) -> bool:
        """Return True, since a config can import and read anything."""
        return True

    def index(self, scan: Scan) -> ForwardIndex:
        """
        Write the config, and ask the dataset for its tags. The model is not loaded.

        :param scan: takes the config, the checkpoint and the dataset's files
        """
        returnn = find_returnn(self.returnn_root, self.returnn_python_exe)
        origin = "the forward pass"
        if isinstance(self.config, (str, os.PathLike)):
            config_file = _declared_file(path_of(self.config), "config", scan)
            origin += f" of {path_of(self.config)}"
        else:
            config_file = _write_config(self.config, scan.workdir)
        checkpoint = None
        if self.checkpoint is not None:
            checkpoint = path_of(resolved(self.checkpoint))
            if not os.path.exists(checkpoint) and os.path.exists(f"{checkpoint}.pt"):  # RETURNN takes it either way.
                checkpoint += ".pt"
            checkpoint = _declared_file(checkpoint, "checkpoint", scan)
        declare_dataset_inputs(self.dataset, scan)
        options = OutputOptions(self.streams, self.dtypes, self.num_classes)
        forward_pass = ForwardPass(origin, config_file, whole_dataset(self.dataset), checkpoint, options)
        (tags,) = run_with_returnn(returnn, origin, list_tags, forward_pass)
        return ForwardIndex(origin, None, tags, returnn, forward_pass, scan.workdir)

    def blocks(self, index: ForwardIndex) -> Iterator[Block]:
        """
        Run RETURNN, and take each sequence as soon as it is computed.

        :param index: holds the tags of one shard
        """
        # The device is not in the index, so that a dump can be resumed on another one.
        messages = run_with_returnn(index.returnn, index.origin, run_pass, index.forward_pass, index.tags, self.device)
        with contextlib.closing(messages):
            streams = self._ordered(next(messages), index.origin)
            names = self._new_names([stream.name for stream in streams])
            sequences = ((tag, {names[name]: array for name, array in data.items()}) for tag, data in messages)
            ordered = in_order(index.origin, list(unpack_tags(index.tags)), sequences, index.workdir)
            chosen = [s for s in streams if s.name in (self.dtypes or ()) and s.dtype.kind == "f"]
            for block in blocks_from_sequences(index.origin, [s.renamed(names[s.name]) for s in streams], ordered):
                for stream in chosen:
                    note = f"sequences of {names[stream.name]!r} rounded to {stream.dtype}, as dtypes asks"
                    block.notes[note] += len(block) - len(block.excluded)
                yield block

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


def _declared_file(path: str, what: str, scan: Scan) -> str:
    if not os.path.isfile(scan.declare(path)):
        raise MissingFileError(f"the {what} {path} does not exist or is no file; check the path")
    return os.path.abspath(path)


def _write_config(config: Any, folder: str) -> str:
    config = copy.deepcopy(config)  # i6_core's writer puts the values of all paths into the object itself.
    config.black_formatting = False  # It only tidies the file, and the task may not find the program.
    path = os.path.abspath(os.path.join(folder, "returnn.config"))
    config.write(path)
    return path
