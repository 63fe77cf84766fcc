"""Storing a forward pass under MiniReturnn, which has hooks in place of a callback, and no dims."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np

from ..errors import DataError
from ..sources.returnn.forward_options import OutputOptions
from ..support.arrays import as_array, cast_checked
from ..support.files import AnyPath
from .collector import Collector, file_collector
from .outputs import Output, Value

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


def forward_init_hook(
    run_ctx: Any,
    *,
    path: AnyPath = "output.hdf",
    outputs: Sequence[str] | None = None,
    dtypes: Mapping[str, DTypeLike] | None = None,
    num_classes: Mapping[str, int] | None = None,
    layout: str = "flat",
    compression: str | None = None,
    **others: object,
) -> None:
    """
    Prepare the file. Give the options with ``functools.partial`` or ``PartialImport``, or call it from your own hook.

    :param run_ctx: MiniReturnn's; its attribute ``hdf_collector`` holds the state of the pass
    :param path: the file to write
    :param outputs: the names of those to store; by default all but those that hold strings
    :param dtypes: by output, such as ``{"log_probs": "float16"}``
    :param num_classes: by output, for those that are labels
    :param layout: "flat", or "nextgen" for a file that ``NextGenHDFDataset`` reads as well
    :param compression: None or "gzip"
    :param others: MiniReturnn always adds a random keyword that starts with two underscores
    """
    for name in others:
        if not name.startswith("__"):
            raise TypeError(f"forward_init_hook() got an unexpected keyword argument {name!r}")
    options = OutputOptions.checked(outputs, dtypes, num_classes)
    if hasattr(run_ctx, "hdf_collector"):  # A ReturnnForwardSource runs this pass, and takes the sequences itself.
        run_ctx.hdf_collector.options = run_ctx.hdf_collector.options.with_defaults(options)
    else:
        run_ctx.hdf_collector = file_collector(path, options, layout, compression)


def forward_finish_hook(run_ctx: Any, **_: object) -> None:
    """
    Complete the file and give it its name. MiniReturnn calls this only if the pass has gone well.

    :param run_ctx: MiniReturnn's
    """
    _collector_of(run_ctx).finish()


def dump_batch(run_ctx: Any, tags: Sequence[str], outputs: Mapping[str, Any], lengths: Any = None) -> None:
    """
    Store the outputs of one batch without their padding. Call it in ``forward_step``.

    :param run_ctx: MiniReturnn's
    :param tags: ``data["seq_tag"]``
    :param outputs: by name, a padded tensor with the batch as its first axis, in any dtype and on any device
    :param lengths: one (B,) for all outputs of shape (B, T, ...), or a dict with an entry for each output that has
        more axes than the batch: (B,) lengths; a pair of those for (B, T, S, ...); (B, beam) lengths for an n-best
        list (B, beam, T, ...); or None for a vector (B, D)
    """
    collector = _collector_of(run_ctx)
    try:
        if isinstance(tags, str) or not isinstance(outputs, Mapping):
            raise DataError("dump_batch takes a list of tags and a dict of tensors")
        if not len(tags):
            return
        offered = {name: not _holds_strings(batch) for name, batch in outputs.items()}
        # An output that is not asked for stays on its device.
        wanted = [name for name in collector.options.names or offered if offered.get(name)]
        arrays = {name: _batch_of(name, outputs[name], len(tags)) for name in wanted}
        sizes = _lengths_by_output(arrays, lengths)
        batches = {name: _unpadded(name, array, sizes[name]) for name, array in arrays.items()}
    except DataError as error:
        raise DataError(f"{collector.origin}: {error}") from None

    if not collector.outputs:
        collector.start(offered, lambda name: (Output(name, len(sizes[name])), batches[name][0]))
    collector.check_offered(tags[0], outputs)
    for output in collector.outputs:
        if output.name not in sizes or len(sizes[output.name]) != output.variable_axes:
            raise DataError(
                f"{collector.origin}: the output {output.name!r} has other lengths than in the first batch; "
                "pass them for the same axes in every step"
            )
    for tag, *values in zip(tags, *(batches[output.name] for output in collector.outputs)):
        collector.add(str(tag), values)


def _collector_of(run_ctx: Any) -> Collector:
    if not hasattr(run_ctx, "hdf_collector"):
        raise DataError("no HDF file was prepared; import forward_init_hook of i6_hdf_recipes.forward into the config")
    collector: Collector = run_ctx.hdf_collector
    return collector


def _holds_strings(batch: Any) -> bool:
    while isinstance(batch, (list, tuple)) and batch:
        batch = batch[0]
    return isinstance(batch, (str, bytes)) or (isinstance(batch, np.ndarray) and batch.dtype.kind in "OSU")


def _batch_of(name: str, tensor: Any, count: int) -> np.ndarray:
    try:
        array = as_array(tensor)
    except DataError as error:
        raise DataError(f"the output {name!r}: {error}") from None
    if array.shape[:1] != (count,):
        raise DataError(f"the output {name!r} has shape {array.shape} for {count} tags; put the batch axis first")
    return array


def _lengths_by_output(arrays: dict[str, np.ndarray], lengths: Any) -> dict[str, list[np.ndarray]]:
    """Return for each output the lengths of each of its variable axes."""
    padded = {name: array.shape[1] for name, array in arrays.items() if array.ndim > 1}
    if lengths is None:
        lengths = {}
    elif not isinstance(lengths, Mapping):
        # One of them is probably a vector or has other lengths, and would be cut in the wrong place.
        if len(set(padded.values())) > 1:
            raise DataError(f"one set of lengths cannot serve time axes of the sizes {padded}; pass a dict by output")
        lengths = dict.fromkeys(padded, lengths)
    result = {}
    for name in arrays:
        if name in padded and name not in lengths:
            raise DataError(
                f"the output {name!r} has no lengths, so any padding would be stored. "
                f"Pass them, or lengths={{{name!r}: None}} if it has no time axis"
            )
        result[name] = _lengths_of_axes(name, lengths.get(name))
    return result


def _lengths_of_axes(name: str, lengths: Any) -> list[np.ndarray]:
    if lengths is None:
        return []
    is_pair = isinstance(lengths, tuple) and all(hasattr(part, "__len__") for part in lengths)
    try:
        return [cast_checked(as_array(part), np.dtype(np.int64)) for part in (lengths if is_pair else [lengths])]
    except DataError as error:
        raise DataError(f"the lengths of {name!r}: {error}") from None


def _unpadded(name: str, batch: np.ndarray, lengths: list[np.ndarray]) -> list[Value]:
    """Cut a batch into its sequences."""
    is_n_best = len(lengths) == 1 and lengths[0].ndim == 2
    outer_axes = 2 if is_n_best else 1
    for axis, sizes in enumerate(lengths, start=outer_axes):
        if sizes.shape != batch.shape[:outer_axes] or axis >= batch.ndim:
            raise DataError(f"lengths of shape {sizes.shape} do not go with the output {name!r} of shape {batch.shape}")
        if sizes.min() < 0 or sizes.max() > batch.shape[axis]:
            raise DataError(
                f"the lengths {sizes.min()} to {sizes.max()} lie outside axis {axis} of the output {name!r}, "
                f"which has shape {batch.shape}; pass the lengths after subsampling, and put time after the batch axis"
            )
    if is_n_best:
        return list(zip(batch, lengths[0]))
    rows = zip(range(len(batch)), *(sizes.tolist() for sizes in lengths))
    return [(batch[(number, *map(slice, stops), ...)], None) for number, *stops in rows]
