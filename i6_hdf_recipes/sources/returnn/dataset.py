"""Any RETURNN dataset as a source."""

from __future__ import annotations

import contextlib
import numbers
from dataclasses import dataclass, field
from typing import Any, Callable, Generator, Iterator, Mapping, Sequence

from numpy.typing import DTypeLike

from ...errors import DataError, check_choice, logger
from ...streams import ScalarStream
from ...streams.block import Block
from ...support.files import AnyPath, as_list
from ...support.hashing import resolved
from ..base import BlockSource
from ..index import PER_SEQUENCE, Index, Scan
from ..repeats import ON_REPEATED
from .dataset_copy import CopyIndex
from .dataset_options import checked_dict, dataset_origin, declare_dataset_inputs, plain_options
from .dataset_plan import DatasetPlanner
from .dataset_reading import SplitIndex, read_shard
from .dataset_streams import KeyChoice
from .process import Returnn, find_returnn, run_with_returnn


@dataclass(frozen=True)
class _DatasetIndex(Index):
    sequences: SplitIndex | CopyIndex = field(metadata=PER_SEQUENCE)
    returnn: Returnn


# It makes its own blocks, since they may come whole from another process, and since a Python object for each location
# would cost gigabytes for the lines of an LM corpus.
class ReturnnDatasetSource(BlockSource[_DatasetIndex]):
    """
    One epoch of a dataset of RETURNN or MiniReturnn, in the dataset's order.

    If the dataset lists its tags and draws no random numbers, each shard loads its own sequences. Any other dataset
    is read in one pass while the dump is planned, into a temporary copy from which the shards are cut.
    """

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
    ) -> None:
        """
        :param dataset: its dict, as in a RETURNN config; it may hold Sisyphus paths and variables
        :param streams: the data keys to take; by default all but those that hold strings
        :param rename_streams: from data key to stream name
        :param epoch: the epoch to dump, counted from 1. By default it is the first, which must be the whole corpus.
        :param dtypes: from data key to the dtype to store, such as "float16"; by default the dataset's
        :param num_classes: by data key, for labels whose number the dataset does not declare; 0 if they are no labels
        :param on_repeated: for a tag that comes again: "error", "first" to keep only its first sequence, or "number"
            to keep all, as ``a-0``, ``a-1``, ...
        :param split: whether each shard loads its own sequences. By default it does where that surely gives what one
            pass gives. True also splits a dataset that has a function or random augmentation.
        :param returnn_root: the folder with ``rnn.py``. By default it is that of the Sisyphus settings, else
            ``recipe/returnn``, else the RETURNN that the Python imports.
        :param returnn_python_exe: the Python that runs the dataset; by default that of the settings, else this one
        """
        if dtypes is not None and not isinstance(dtypes, Mapping):
            raise DataError(f"dtypes is {dtypes!r}; pass a dict by data key, such as {{'data': 'float16'}}")
        counts = {} if num_classes is None else num_classes
        if not isinstance(counts, Mapping) or not all(isinstance(n, numbers.Integral) for n in counts.values()):
            raise DataError(f"num_classes is {num_classes!r}; pass a dict by data key, such as {{'classes': 9001}}")
        check_choice("on_repeated", on_repeated, ON_REPEATED)
        check_choice("split", split, (None, True, False))
        self.dataset = checked_dict(dataset)
        self.streams = None if streams is None else as_list(streams)
        self.rename_streams = dict(rename_streams) if rename_streams else None
        self.epoch = epoch
        # A stream checks the dtype, and its one name gives "f2" and np.float16 the same job id.
        self.dtypes = {key: ScalarStream(key, dtype).dtype.name for key, dtype in dtypes.items()} if dtypes else None
        self.num_classes = {key: int(count) for key, count in counts.items()} or None
        self.on_repeated = on_repeated
        self.split = split
        self.returnn_root = returnn_root
        self.returnn_python_exe = returnn_python_exe

    def arguments(self) -> dict[str, Any]:
        # Where no epoch is no refusal, it gives the same dump as epoch 1.
        return {name: value for name, value in super().arguments().items() if (name, value) != ("epoch", 1)}

    def stream_names(self) -> list[str] | None:
        if self.streams is None:
            return None
        return [(self.rename_streams or {}).get(key, key) for key in self.streams]

    def runs_outside_code(self) -> bool:
        return True  # RETURNN decides the values, and may read files that the dict does not name.

    def index(self, scan: Scan) -> _DatasetIndex:
        """List the tags of the epoch, or else read it into a temporary copy."""
        declare_dataset_inputs(self.dataset, scan)
        choice = KeyChoice(self.streams, self.rename_streams or {}, self.dtypes or {}, self.num_classes or {})
        options, epoch = plain_options(self.dataset), 1 if self.epoch is None else resolved(self.epoch)
        origin = dataset_origin(options)
        planner = DatasetPlanner(
            origin,
            options,
            epoch,
            names_epoch=self.epoch is not None,
            choice=choice,
            on_repeated=self.on_repeated,
            split=self.split,
            workdir=scan.workdir,
            wanted=scan.wanted,
            is_listed=scan.is_listed,
        )
        returnn = find_returnn(self.returnn_root, self.returnn_python_exe)
        index, notes, why_one_pass = _run(returnn, origin, DatasetPlanner.plan, planner)
        if why_one_pass:
            logger.info("%s was read in one pass, since %s", origin, why_one_pass)
        scan.notes.update(notes)
        return _DatasetIndex(origin, index.streams, index.tags, index, returnn)

    def blocks(self, index: _DatasetIndex) -> Iterator[Block]:
        if isinstance(index.sequences, CopyIndex):
            blocks = index.sequences.blocks()
        else:
            blocks = _run(index.returnn, index.origin, read_shard, index.sequences)
        with contextlib.closing(blocks):
            yield from blocks


def _run(
    returnn: Returnn, origin: str, function: Callable[[Any], Iterator[Any]], argument: Any
) -> Generator[Any, None, None]:
    """Run a generator function where that RETURNN is: in this process if possible, or else in one of its own."""
    if returnn.is_importable_here:
        yield from function(argument)
    else:
        yield from run_with_returnn(returnn, origin, function, argument)
