"""Storing a forward pass under MiniReturnn, which has hooks in place of a callback, and no dims."""

from __future__ import annotations

from typing import Any, Collection, Mapping, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ..errors import DataError, located
from ..streams.choice import OutputOptions
from ..support.arrays import as_array, cast_checked
from ..support.files import AnyPath
from ..support.returnn_config import locals_of
from .collector import Collector, file_collector
from .config_checks import check_none_is_lost, check_whole_corpus
from .outputs import Output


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
    :param outputs: the names of those to store; by default all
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
        return
    run_ctx.hdf_collector = file_collector(path, options, layout, compression)
    if engine := getattr(run_ctx, "engine", None):
        check_whole_corpus(run_ctx.hdf_collector.origin, engine.config, engine.config.typed_value("forward"))
        run_ctx.hdf_own_engine = engine  # A source counts the sequences itself.


def forward_finish_hook(run_ctx: Any, **_: object) -> None:
    """Complete the file and give it its name. MiniReturnn calls this only if the pass has gone well."""
    collector = _collector_of(run_ctx)
    if engine := getattr(run_ctx, "hdf_own_engine", None):
        check_none_is_lost(collector.origin, engine.config, engine.forward_dataset, len(collector))
    collector.finish()


def dump_batch(run_ctx: Any, tags: Sequence[str], outputs: Mapping[str, Any], lengths: Any = None) -> None:
    """
    Store the outputs of one batch without their padding. Call it in ``forward_step``.

    :param run_ctx: MiniReturnn's
    :param tags: ``data["seq_tag"]``
    :param outputs: by name, a padded tensor with the batch as its first axis, in any dtype and on any device; or a
        list with a string for each sequence
    :param lengths: one (B,) for all outputs of shape (B, T, ...), or a dict with an entry for each output that has
        more axes than the batch: (B,) lengths; a pair of those for (B, T, S, ...); (B, beam) lengths for an n-best
        list (B, beam, T, ...); or None for a vector (B, D)
    """
    collector = _collector_of(run_ctx)
    with located(collector.origin):
        if isinstance(tags, str) or not isinstance(outputs, Mapping):
            raise DataError("dump_batch takes a list of tags and a dict of tensors")
        if not len(tags):
            return
        # An output that is not asked for stays on its device.
        arrays = {name: _batch_of(name, outputs[name], len(tags)) for name in collector.chosen(outputs)}
        lengths = _lengths_by_output(arrays, lengths)
        inputs = locals_of("run_forward_step").get("data", {}).values()
        batches = [_split(name, array, lengths.get(name), inputs) for name, array in arrays.items()]
    for tag, *chosen in zip(tags, *batches):
        collector.add(str(tag), outputs, chosen)


def _collector_of(run_ctx: Any) -> Collector:
    if not hasattr(run_ctx, "hdf_collector"):
        raise DataError("no HDF file was prepared; import forward_init_hook of i6_hdf_recipes.forward into the config")
    collector: Collector = run_ctx.hdf_collector
    return collector


def _batch_of(name: str, tensor: Any, count: int) -> np.ndarray:
    with located(f"the output {name!r}"):
        array = as_array(tensor)
    if array.shape[:1] != (count,):
        raise DataError(f"the output {name!r} has shape {array.shape} for {count} tags; put the batch axis first")
    return array


def _lengths_by_output(arrays: dict[str, np.ndarray], lengths: Any) -> Mapping[str, Any]:
    padded = {name: array.shape[1] for name, array in arrays.items() if array.ndim > 1 and array.dtype.kind not in "SU"}
    if lengths is not None and not isinstance(lengths, Mapping):
        # One of them is probably a vector or has other lengths, and would be cut in the wrong place.
        if len(set(padded.values())) > 1:
            raise DataError(f"one set of lengths cannot serve time axes of the sizes {padded}; pass a dict by output")
        return dict.fromkeys(padded, lengths)
    for name in padded:
        if name not in (lengths or ()):
            raise DataError(
                f"the output {name!r} has no lengths, so any padding would be stored. "
                f"Pass them, or lengths={{{name!r}: None}} if it has no time axis"
            )
    return lengths or {}


def _split(name: str, batch: np.ndarray, lengths: Any, inputs: Collection[Any]) -> list[Output]:
    is_pair = isinstance(lengths, tuple) and all(hasattr(part, "__len__") for part in lengths)
    parts = [] if lengths is None else lengths if is_pair else [lengths]
    with located(f"the lengths of {name!r}"):
        axes = [cast_checked(as_array(part), np.dtype(np.int64)) for part in parts]
    for part, sizes, width in zip(parts, axes, batch.shape[1:]):
        # Lengths that were made for an output may leave any room. But an input's may as well predate an upsampling.
        if any(part is tensor for tensor in inputs) and sizes.ndim == 1 and width > sizes.max():
            raise DataError(
                f"the output {name!r} has an axis of {width}, but is given an input's lengths, which are at most "
                f"{sizes.max()}; give it lengths of its own, or cut the axis if the rest is padding"
            )
    is_n_best = len(axes) == 1 and axes[0].ndim == 2
    outer_axes = 2 if is_n_best else 1
    for axis, sizes in enumerate(axes, start=outer_axes):
        if sizes.shape != batch.shape[:outer_axes] or axis >= batch.ndim:
            raise DataError(f"lengths of shape {sizes.shape} do not go with the output {name!r} of shape {batch.shape}")
    if is_n_best:
        return [Output(name, beam, [len(beam)], hypotheses) for beam, hypotheses in zip(batch, axes[0])]
    rows = zip(range(len(batch)), *(sizes.tolist() for sizes in axes))
    return [Output(name, batch[number, ...], sizes) for number, *sizes in rows]
