"""The time that a forward pass spends in its callback. No model runs: both get the tensors that RETURNN would pass."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, Callable, List, Tuple

import numpy as np
from returnn.datasets.hdf import SimpleHDFWriter
from returnn.forward_iface import ForwardCallbackIface
from returnn.tensor import Dim, Tensor, TensorDict

from i6_hdf_recipes.forward import HDFForwardCallback

from . import data
from .measure import PEER_SHARE, Work, compare

Sequences = List[Tuple[str, TensorDict]]

_DISTINCT = 100
"""So many different outputs are used in turn. Like those of a real batch, they do not all fit into the CPU's cache."""


class UsualCallback(ForwardCallbackIface):
    """What users write for each model, here for one output."""

    def __init__(self, path: Path, dim: int, ndim: int) -> None:
        self._open = partial(SimpleHDFWriter, str(path), dim=dim, ndim=ndim)

    def init(self, *, model: object) -> None:
        self._writer = self._open()

    def process_seq(self, *, seq_tag: str, outputs: TensorDict) -> None:
        values = outputs["output"].raw_tensor
        self._writer.insert_batch(values[None], [len(values)], [seq_tag])

    def finish(self) -> None:
        self._writer.close()


def forward(folder: Path, counts: dict[str, int]) -> None:
    """
    Compare the callbacks on alignments of about 1,200 frames, and on encoder states at a quarter of that rate.

    :param folder: for the files
    :param counts: the number of sequences, by shape
    """
    random = np.random.default_rng(0)
    lengths = random.integers(600, 1801, _DISTINCT)
    alignments = [_outputs(random.integers(12_001, size=n, dtype=np.int32), Dim(12_001)) for n in lengths]
    usual = partial(UsualCallback, dim=12_001, ndim=1)
    _compare(folder, "alignments", _repeated(alignments, counts["align"]), usual, PEER_SHARE)
    # Most of our time here is the system's, for new pages, and that grows with the file. So both write the same.
    states = [_outputs(random.random((n // 4, 512), np.float32), None) for n in lengths]
    usual = partial(UsualCallback, dim=512, ndim=2)
    _compare(folder, "(T, 512) states", _repeated(states, counts["feat"] // 10), usual, 1)


def _outputs(values: np.ndarray, classes: Dim | None) -> TensorDict:
    time = Dim(Tensor("size", (), "int32", raw_tensor=np.array(len(values), np.int32)))
    dims = [time, *map(Dim, values.shape[1:])]
    return TensorDict([Tensor("output", dims, values.dtype.name, sparse_dim=classes, raw_tensor=values)])


def _repeated(outputs: list[TensorDict], count: int) -> Sequences:
    return [(data.tag(number), outputs[number % len(outputs)]) for number in range(count)]


def _compare(folder: Path, what: str, sequences: Sequences, usual: Callable[[Path], Any], peer_share: int) -> None:
    few = sequences[: len(sequences) // peer_share]
    ours = Work(partial(_run, HDFForwardCallback, sequences), len(sequences))
    peer = Work(partial(_run, usual, few), len(few))
    compare(folder, f"`HDFForwardCallback`, {what}", ours, "a callback with `SimpleHDFWriter`", peer)


def _run(make_callback: Callable[[Path], Any], sequences: Sequences, folder: Path) -> None:
    callback = make_callback(folder / "out.hdf")
    callback.init(model=None)
    for tag, outputs in sequences:
        callback.process_seq(seq_tag=tag, outputs=outputs)
    callback.finish()
