"""Whether RETURNN's own readers can open a file, judged by its structure."""

from __future__ import annotations

import h5py

from ..hdf.read.file import HDFFile
from ..hdf.read.handle import damage_as_data_error, open_structure


def stock_reader_problems(file: HDFFile) -> dict[str, str | None]:
    """Return for each of RETURNN's two readers what keeps it from opening a file under h5py 3, or None."""
    with damage_as_data_error(file.path, "its structure"), open_structure(file.path) as opened:
        return {"HDFDataset": _flat_problem(file, opened), "NextGenHDFDataset": _nextgen_problem(file, opened)}


def _flat_problem(file: HDFFile, opened: h5py.File) -> str | None:
    if not file.has_flat_layout:
        return "no flat layout"
    if not len(file):
        return "no sequences"
    if opened["seqLengths"].ndim != 2 or ("targets" not in opened and opened["seqLengths"].shape[1] != 2):
        return "seqLengths has the wrong shape"
    if "targets" in opened and "labels" not in opened["targets"]:
        return "targets/labels is missing"
    return None


def _nextgen_problem(file: HDFFile, opened: h5py.File) -> str | None:
    if not file.has_nextgen_layout:
        return "no NextGen layout"
    names = opened["seq_names"]
    if isinstance(names, h5py.Dataset) and names.dtype.kind != "U":
        return "h5py 3 gives its seq_names as bytes; only h5py 2 gives the strings that it needs"
    for name, group in opened["streams"].items():
        parser = group.attrs["parser"]
        if not isinstance(parser, str):
            return f"the parser of stream {name!r} is a fixed-length string"
        if not file.has_flat_layout and len(file.columns[name].stream.shape) != (parser != "sparse"):
            return f"stream {name!r} has the wrong number of axes"
    return None
