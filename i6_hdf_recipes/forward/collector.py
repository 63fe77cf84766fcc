"""Takes the outputs of a forward pass one sequence at a time, under RETURNN and MiniReturnn alike."""

from __future__ import annotations

import functools
from typing import Any, Callable, Collection, Mapping

from ..errors import DataError, check_choice
from ..hdf import HDFWriter, NextGenHDFWriter
from ..hdf.layout import COMPRESSIONS
from ..streams import Stream, check_no_clash
from ..streams.choice import OutputOptions
from ..support.files import AnyPath, path_of
from .outputs import Output

_WRITERS = {"flat": HDFWriter, "nextgen": NextGenHDFWriter}


class Collector:
    """Learns the streams from the first sequence of a pass, and hands all sequences to a writer."""

    def __init__(self, origin: str, options: OutputOptions, open_writer: Callable[[list[Stream]], Any]) -> None:
        self.origin = origin
        self.options = options
        self._open_writer = open_writer
        self._writer: Any = None
        self._offered: set[str] = set()
        self._forms: dict[str, str] = {}
        self._tags: set[str] = set()

    def __len__(self) -> int:
        return len(self._tags)

    def chosen(self, offered: Collection[str]) -> list[str]:
        # A name that is not offered may be the lengths of an n-best list. _streams() reports any other.
        return [name for name in self.options.names or offered if name in offered]

    def add(self, tag: str, offered: Mapping[str, Any], outputs: list[Output]) -> None:
        if tag in self._tags:
            raise DataError(
                f"{self.origin}: the tag {tag!r} comes twice. Switch off chunking and repeat_epoch, use at most one "
                "worker in the data loader, and give each sequence its own tag"
            )
        data: dict[str, Any] = {}
        try:
            if self._writer is None:
                self._offered = set(offered)
                self._forms = {output.name: output.form() for output in outputs}
                self._writer = self._open_writer(self._streams(offered, outputs))
            if offered.keys() != self._offered:
                raise DataError(
                    f"it has other outputs than the first: {sorted(offered)} in place of {sorted(self._offered)}; "
                    "give the same ones in every step"
                )
            for output in outputs:
                if output.form() != self._forms[output.name]:
                    raise DataError(
                        f"the output {output.name!r} had {self._forms[output.name]}, and its shape changes to "
                        f"{output.form()}; give the sizes of each axis that is padded, in every step"
                    )
                output.put_unpadded(data)
        except DataError as error:
            raise DataError(f"{self.origin}, sequence {tag!r}: {error}") from None
        self._writer.add(tag, data)
        self._tags.add(tag)

    def finish(self) -> None:
        """Close the writer. A pass that fails never gets here, so it leaves no file."""
        if self._writer is None:
            raise DataError(
                f"{self.origin}: the forward pass gave no sequence. Check the dataset, and that forward_step calls "
                "mark_as_output (RETURNN) or dump_batch (MiniReturnn). If max_seq_length or min_seq_length drops a "
                "whole shard, lower num_shards or do not sort the dataset"
            )
        self._writer.close()

    def _streams(self, offered: Collection[str], outputs: list[Output]) -> list[Stream]:
        dtypes, num_classes = self.options.dtypes or {}, self.options.num_classes or {}
        streams = [s for out in outputs for s in out.streams(dtypes.get(out.name), num_classes.get(out.name))]
        stored = [stream.name for stream in streams]
        unknown = [name for name in self.options.names or () if name not in stored]
        unknown += [name for name in [*dtypes, *num_classes] if name not in offered]
        if unknown:
            raise DataError(f"the model has no output {unknown[0]!r}; choose from {list(offered)}")
        if not stored:
            raise DataError("the model has no output; give one in forward_step")
        check_no_clash(stored, remedy="that is the lengths of an n-best list, which is also an output; rename that")
        return streams


def file_collector(path: AnyPath, options: OutputOptions, layout: str, compression: str | None) -> Collector:
    """Return a collector that writes a file. Nothing is opened before the first sequence."""
    check_choice("layout", layout, _WRITERS)
    check_choice("compression", compression, COMPRESSIONS)
    return Collector(path_of(path), options, functools.partial(_WRITERS[layout], path, compression=compression))
