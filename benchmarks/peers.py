"""How the same work is done without this package."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Iterable, Sequence

import h5py
import numpy as np
from returnn.datasets import init_dataset
from returnn.datasets.hdf import HDFDatasetWriter, SimpleHDFWriter

from i6_hdf_recipes import Stream

from .data import Corpus


def simple_hdf_writer(path: Path, streams: Sequence[Stream], corpus: Iterable[tuple[str, dict[str, Any]]]) -> None:
    main, *others = streams
    extra_type = {stream.name: (stream.dim, 1, "int32") for stream in others}
    writer = SimpleHDFWriter(str(path), dim=main.dim, ndim=1 if main.sparse else 2, extra_type=extra_type or None)
    for tag, data in corpus:
        extra = {stream.name: data[stream.name][None] for stream in others}
        writer.insert_batch(data[main.name][None], [len(data[main.name])], [tag], extra or None)
    writer.close()


def create_dataset_loop(path: Path, streams: Sequence[Stream], corpus: Corpus) -> None:
    with h5py.File(path, "w") as file:
        groups = {stream.name: file.create_group(f"streams/{stream.name}/data") for stream in streams}
        for tag, data in corpus:
            for name, group in groups.items():
                group.create_dataset(tag.replace("/", "\\"), data=data[name])
        file.create_dataset("seq_names", data=np.array([tag for tag, _ in corpus], h5py.string_dtype()))


def hdf_dump(path: Path, dataset: dict[str, Any]) -> None:
    """What RETURNN's tools/hdf_dump.py calls."""
    writer = HDFDatasetWriter(str(path))
    writer.dump_from_dataset(init_dataset(dataset), epoch=1, use_progress_bar=False)
    writer.close()
