"""Reads from RETURNN's dims where the padding of an output is, and refuses dims that do not tell."""

from __future__ import annotations

import re
import sys
from typing import Any

import numpy as np

from ..errors import DataError
from .outputs import Output


def output_of(name: str, tensor: Any) -> Output:
    """Describe a tensor that has lost its batch axis. Before 2024-09-19, RETURNN leaves the padding in it."""
    dims, array = tensor.dims, tensor.raw_tensor
    leading, sizes, n_best = [], [], []
    for axis, dim in enumerate(dims):
        if dim.dimension is None:
            own = dim.dyn_size_ext
            size = None if own is None else own.raw_tensor
            if not isinstance(size, np.ndarray):  # RETURNN converts only sizes by sequence.
                raise _no_sizes(name)
            if size.ndim:  # The batch is gone, so an axis that the sizes still have is a beam.
                n_best.append(axis)
            elif len(dims) == 1:  # Labels take so little time to store that the steps below would count.
                return Output(name, array, (size.item(),), None, tensor.sparse_dim)
            else:
                leading.append(axis)
                sizes.append(size.item())
    hypotheses = None
    if n_best:
        lengths = dims[n_best[0]].dyn_size_ext
        beam = [axis for axis, dim in enumerate(dims) if (dim,) == tuple(lengths.dims)]
        if len(n_best) > 1 or not beam or leading not in ([], beam):
            raise DataError(
                f"the lengths of the output {name!r} are nested more deeply than those of an n-best list; "
                "give it one beam dim, and one dim whose sizes depend on that"
            )
        leading, sizes, hypotheses = beam + n_best, sizes or [array.shape[beam[0]]], lengths.raw_tensor
    if n_best or (leading and leading[-1] >= len(leading)):  # Otherwise they come first already.
        array = np.moveaxis(array, leading, range(len(leading)))
    return Output(name, array, sizes, hypotheses, tensor.sparse_dim)


def check_dims_are_named(name: str, tensor: Any) -> None:
    """For a raw tensor that is marked without dims, RETURNN makes up static ones, and names them ``<name>_dim<n>``."""
    for dim in tensor.dims:
        if dim.dimension is not None and re.fullmatch(rf"{re.escape(name)}_dim\d+", dim.name or ""):
            raise DataError(
                f"the output {name!r} is a raw tensor that was marked without dims, so any padding is still in it. "
                f"Name its axes: mark_as_output(tensor, {name!r}, dims=[batch_dim, time_dim, ...])"
            )


def check_batch(name: str, batch: Any) -> None:
    """Refuse what only the whole batch shows, since RETURNN has cut each sequence before the callback gets it."""
    for dim, width in zip(batch.dims, batch.raw_tensor.shape):
        sizes = dim.dyn_size_ext
        if dim.dimension is None and not dim.is_batch_dim():
            if sizes is None or not any(other.is_batch_dim() for other in sizes.dims):
                raise _no_sizes(name)
            # Sizes that were made for an output may leave any room. But an input's may as well predate an upsampling.
            if dim in _input_dims() and width > (longest := int(sizes.raw_tensor.max())):
                raise DataError(
                    f"the output {name!r} has an axis of {width}, but is marked with an input's dim, whose sizes are "
                    f"at most {longest}; give it sizes of its own, or cut the axis if the rest is padding"
                )


def _input_dims() -> list[Any]:
    # Which module holds the engine depends on whether rnn.py or "python -m returnn" was started.
    for module in ("returnn.__main__", "__main__"):
        if (inputs := getattr(getattr(sys.modules.get(module), "engine", None), "extern_data", None)) is not None:
            return [dim for tensor in inputs.data.values() for dim in tensor.dims]
    return []


def _no_sizes(name: str) -> DataError:
    return DataError(
        f"the output {name!r} has a variable dim without a size for each sequence, so its padding would be stored; "
        "make that dim from the lengths: Dim(rf.convert_to_tensor(lengths, dims=[batch_dim]))"
    )
