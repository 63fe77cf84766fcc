"""Any RETURNN dataset as a source."""

from __future__ import annotations

import contextlib
import logging
import warnings
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Callable, Generator, Iterator, Mapping, Sequence

from ...errors import DataError, DataWarning, check_choice
from ...streams import ScalarStream
from ...streams.block import Block
from ...support.files import AnyPath, as_list
from ...support.hashing import resolved
from ..base import BlockSource
from ..index import PER_SEQUENCE, Index, Scan
from ..repeats import ON_REPEATED
from .dataset_copy import CopyIndex
from .dataset_options import declare_dataset_inputs, is_partitioned, plain_options
from .dataset_plan import DatasetRequest, plan_dataset
from .dataset_reading import SplitIndex, read_shard
from .dataset_streams import KeyChoice
from .process import Returnn, find_returnn, run_with_returnn

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_logger = logging.getLogger("i6_hdf_recipes")


@dataclass(frozen=True)
class _DatasetIndex(Index):
    sequences: SplitIndex | CopyIndex = field(metadata=PER_SEQUENCE)
    returnn: Returnn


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
        epoch: int = 1,
        dtypes: Mapping[str, DTypeLike] | None = None,
        on_repeated: str = "error",
        split: bool | None = None,
        returnn_root: AnyPath | None = None,
        returnn_python_exe: AnyPath | None = None,
    ) -> None:
        """
        :param dataset: its dict, as in a RETURNN config; it may hold Sisyphus paths and variables
        :param streams: the data keys to take; by default all but those that hold strings
        :param rename_streams: from data key to stream name
        :param epoch: the epoch to dump, counted from 1
        :param dtypes: from data key to the dtype to store, such as "float16"; by default the dataset's
        :param on_repeated: for a tag that comes again: "error", "first" to keep only its first sequence, or "number"
            to keep all, as ``a-0``, ``a-1``, ...
        :param split: whether each shard loads its own sequences. By default it does where that surely gives what one
            pass gives. True also splits a dataset that has a function or random augmentation.
        :param returnn_root: the folder with ``rnn.py``. By default it is that of the Sisyphus settings, else
            ``recipe/returnn``, else the RETURNN that the Python imports.
        :param returnn_python_exe: the Python that runs the dataset; by default that of the settings, else this one
        """
        if not isinstance(dataset, Mapping) or "class" not in dataset:
            raise DataError(f"expected a dataset dict with the key 'class', got {dataset!r}")
        if dtypes is not None and not isinstance(dtypes, Mapping):
            raise DataError(f"dtypes is {dtypes!r}; pass a dict by data key, such as {{'data': 'float16'}}")
        check_choice("on_repeated", on_repeated, ON_REPEATED)
        check_choice("split", split, (None, True, False))
        self.dataset = dict(dataset)
        self.streams = None if streams is None else as_list(streams)
        self.rename_streams = dict(rename_streams) if rename_streams else None
        self.epoch = epoch
        # A stream checks the dtype, and its one name gives "f2" and np.float16 the same job id.
        self.dtypes = {key: ScalarStream(key, dtype).dtype.name for key, dtype in dtypes.items()} if dtypes else None
        self.on_repeated = on_repeated
        self.split = split
        self.returnn_root = returnn_root
        self.returnn_python_exe = returnn_python_exe

    def stream_names(self) -> list[str] | None:
        """Return the names of the streams, if the data keys were chosen."""
        if self.streams is None:
            return None
        return [(self.rename_streams or {}).get(key, key) for key in self.streams]

    def runs_outside_code(self) -> bool:
        """Return True, since RETURNN decides the values, and may read files that the dict does not name."""
        return True

    def index(self, scan: Scan) -> _DatasetIndex:
        """
        List the tags of the epoch, or else read it into a temporary copy.

        :param scan: takes the files that the dict names
        """
        declare_dataset_inputs(self.dataset, scan)
        choice = KeyChoice(self.streams, self.rename_streams or {}, self.dtypes or {})
        options, epoch = plain_options(self.dataset), resolved(self.epoch)
        request = DatasetRequest(options, epoch, choice, self.on_repeated, self.split, scan.workdir, scan.wanted)
        origin = request.origin
        if is_partitioned(options):
            warnings.warn(f"{origin} has a partition_epoch, so only a part of it is dumped", DataWarning, stacklevel=2)
        returnn = find_returnn(self.returnn_root, self.returnn_python_exe)
        (plan,) = _run(returnn, origin, plan_dataset, request)
        if plan.why_one_pass:
            _logger.info("%s was read in one pass, since %s", origin, plan.why_one_pass)
        scan.notes.update(plan.notes)
        return _DatasetIndex(origin, plan.index.streams, plan.index.tags, plan.index, returnn)

    def blocks(self, index: _DatasetIndex) -> Iterator[Block]:
        """
        Read one shard from the dataset, or from the temporary copy.

        :param index: the shard's part
        """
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
