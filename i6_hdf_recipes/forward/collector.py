"""Takes the outputs of a forward pass one sequence at a time, under RETURNN and MiniReturnn alike."""

from __future__ import annotations

import functools
import warnings
from typing import Callable, Collection, Mapping, Protocol

import numpy as np

from ..errors import DataError, DataWarning, check_choice
from ..hdf import HDFWriter, NextGenHDFWriter
from ..hdf.layout import COMPRESSIONS
from ..sources.returnn.forward_options import OutputOptions
from ..streams import Stream
from ..support.files import AnyPath, path_of
from .outputs import Output, Value, lengths_name

_WRITERS = {"flat": HDFWriter, "nextgen": NextGenHDFWriter}


class Target(Protocol):
    """Where the sequences go: a writer, or the process that dumps a ``ReturnnForwardSource``."""

    def add(self, tag: str, data: Mapping[str, np.ndarray]) -> None:
        """
        Take one sequence.

        :param tag: of the sequence
        :param data: an array for each stream
        """

    def close(self) -> None:
        """Complete the work after the last sequence."""


class Collector:
    """Learns the streams from the first sequence of a pass, and hands all sequences to a target."""

    def __init__(self, origin: str, options: OutputOptions, open_target: Callable[[list[Stream]], Target]) -> None:
        """
        :param origin: names the pass in messages
        :param options: which outputs are stored, and how
        :param open_target: is called with the streams, once they are known
        """
        self.origin = origin
        self.options = options
        self.outputs: list[Output] = []
        """Those that are stored. The list is empty until :meth:`start`."""
        self._open_target = open_target
        self._target: Target | None = None
        self._offered: set[str] = set()
        self._fixed_shapes: dict[str, tuple[int, ...]] = {}
        self._tags: set[str] = set()

    def start(self, offered: Mapping[str, bool], describe: Callable[[str], tuple[Output, Value]]) -> None:
        """
        Choose the outputs, and open the target with their streams.

        :param offered: for each output of the model, whether it holds numbers
        :param describe: gives the description of an output, and its value for the first sequence
        """
        dtypes, num_classes = self.options.dtypes or {}, self.options.num_classes or {}
        streams: list[Stream] = []
        try:
            for name in self._choose(offered):
                output, first = describe(name)
                self.outputs.append(output)
                streams += output.streams(first, dtypes.get(name), num_classes.get(name))
                if not output.variable_axes:
                    self._fixed_shapes[name] = first[0].shape
            _check_names(self.options, offered, [stream.name for stream in streams])
        except DataError as error:
            raise DataError(f"{self.origin}: {error}") from None
        self._offered = set(offered)
        self._target = self._open_target(streams)

    def check_offered(self, tag: str, offered: Mapping[str, object]) -> None:
        """
        Refuse a sequence that has other outputs than the first.

        :param tag: of the sequence
        :param offered: its outputs, by name
        """
        if offered.keys() != self._offered:
            raise DataError(
                f"{self.origin}: sequence {tag!r} has other outputs than the first: {sorted(offered)} in place of "
                f"{sorted(self._offered)}; give the same ones in every step"
            )

    def add(self, tag: str, values: list[Value]) -> None:
        """
        Store one sequence.

        :param tag: of the sequence
        :param values: one for each of :attr:`outputs`
        """
        if tag in self._tags:
            raise DataError(
                f"{self.origin}: the tag {tag!r} comes twice. Switch off chunking and repeat_epoch, use at most one "
                "worker in the data loader, and give each sequence its own tag"
            )
        data: dict[str, np.ndarray] = {}
        try:
            for output, value in zip(self.outputs, values):
                if not output.variable_axes and value[0].shape != self._fixed_shapes[output.name]:
                    raise DataError(
                        f"the output {output.name!r} has no variable axis, yet its shape changes from "
                        f"{self._fixed_shapes[output.name]} to {value[0].shape}. If that is padding, give its lengths"
                    )
                output.put(value, data)
        except DataError as error:
            raise DataError(f"{self.origin}, sequence {tag!r}: {error}") from None
        assert self._target is not None
        self._target.add(tag, data)
        self._tags.add(tag)

    def finish(self) -> None:
        """Close the target. A pass that fails never gets here, so it leaves no file."""
        if self._target is None:
            raise DataError(
                f"{self.origin}: the forward pass gave no sequence. Check the dataset, and that forward_step calls "
                "mark_as_output (RETURNN) or dump_batch (MiniReturnn). If max_seq_length or min_seq_length drops a "
                "whole shard, lower num_shards or do not sort the dataset"
            )
        self._target.close()

    def _choose(self, offered: Mapping[str, bool]) -> list[str]:
        chosen = []
        for name in self.options.names or offered:
            if name not in offered:
                continue  # It may be the lengths of an n-best list. _check_names() reports any other.
            if offered[name]:
                chosen.append(name)
            elif self.options.names:
                raise DataError(f"the output {name!r} holds strings, which cannot be stored; do not ask for it")
            else:
                message = f"{self.origin}: the output {name!r} holds strings and is left out"
                warnings.warn(message, DataWarning, stacklevel=2)
        return chosen


def file_collector(path: AnyPath, options: OutputOptions, layout: str, compression: str | None) -> Collector:
    """
    Return a collector that writes a file. Nothing is opened before the first sequence.

    :param path: of the file
    :param options: which outputs are stored, and how
    :param layout: "flat" or "nextgen"
    :param compression: None or "gzip"
    """
    check_choice("layout", layout, _WRITERS)
    check_choice("compression", compression, COMPRESSIONS)
    return Collector(path_of(path), options, functools.partial(_WRITERS[layout], path, compression=compression))


def _check_names(options: OutputOptions, offered: Collection[str], stored: list[str]) -> None:
    unknown = [name for name in options.names or () if name not in stored]
    unknown += [name for name in [*(options.dtypes or ()), *(options.num_classes or ())] if name not in offered]
    if unknown:
        raise DataError(f"the model has no output {unknown[0]!r}; choose from {list(offered)}")
    if not stored:
        raise DataError("the model has no output with numbers; give one in forward_step")
    for name in stored:
        if stored.count(lengths_name(name)) > 1:
            raise DataError(
                f"the lengths of the n-best list {name!r} are stored as {lengths_name(name)!r}, which is also an "
                "output; rename that output"
            )
