"""Tables of priors, and their files: RASR's XML and i6_core's text, which hold natural logarithms, and a picture."""

from __future__ import annotations

import contextlib
import os
from typing import Iterator, Mapping, NamedTuple
from xml.etree import ElementTree

import numpy as np

from ..errors import DataError, MissingDependencyError, logger, require
from ..support.atomic import open_whole, write_text
from ..support.files import AnyPath, path_of

FLOOR = 1e-8
"""By default, smaller probabilities are raised to this, so that their logarithms stay finite."""
MAX_TABLE_CELLS = 2**28


class ContextPriors(NamedTuple):
    """The priors of a factored hybrid model with L contexts and C centre states, laid out as RASR reads them."""

    left: np.ndarray
    """(L,): p(left)"""
    center: np.ndarray
    """(L, C): p(centre | left)"""
    right: np.ndarray | None
    """(L * C, L): p(right | left, centre), in row left * C + centre. It is None only for a diphone network."""

    def tables(self) -> dict[str, np.ndarray]:
        """Return the two or three tables by name, as :func:`save_priors` takes them."""
        return {name: table for name, table in self._asdict().items() if table is not None}


def check_floor(floor: float) -> None:
    if not 0 < floor < 1:
        raise DataError(f"floor is {floor}; pass a probability between 0 and 1, such as {FLOOR}")


def save_priors(folder: AnyPath, tables: Mapping[str, np.ndarray]) -> list[str]:
    """
    Write ``<name>.xml``, ``<name>.txt`` and ``<name>.png`` for each table of priors, and return the paths.

    Without matplotlib, the pictures are left out with a note in the log.

    :param folder: it is made if need be
    :param tables: vectors or matrices of probabilities by name, such as ``{"prior": priors}``
    """
    os.makedirs(path_of(folder), exist_ok=True)
    paths = []
    for name, priors in tables.items():
        stem = os.path.join(path_of(folder), name)
        write_log_priors(f"{stem}.xml", priors)
        _write_text(f"{stem}.txt", np.log(priors))
        paths += [f"{stem}.xml", f"{stem}.txt"]
        try:
            _write_picture(f"{stem}.png", np.log(priors))
            paths.append(f"{stem}.png")
        except MissingDependencyError as error:
            logger.warning("%s.png is not drawn: %s", stem, error)
            with contextlib.suppress(FileNotFoundError):
                os.remove(f"{stem}.png")  # It would show the priors of an earlier run.
    return paths


def write_log_priors(path: AnyPath, priors: np.ndarray) -> None:
    """
    Write the natural logarithms of priors as the XML that RASR reads.

    :param path: the file
    :param priors: a vector or matrix of probabilities
    """
    if priors.ndim == 1:
        element, size = "vector-f32", f'size="{len(priors)}"'
    elif priors.ndim == 2:
        element, size = "matrix-f32", f'nRows="{priors.shape[0]}" nColumns="{priors.shape[1]}"'
    else:
        raise DataError(f"cannot write shape {priors.shape} to {path_of(path)}; RASR reads vectors and matrices")
    lines = _lines(np.atleast_2d(np.log(priors)), ".20e")
    head = ['<?xml version="1.0" encoding="UTF-8"?>\n', f"<{element} {size}>\n"]
    write_text(path_of(path), [*head, *lines, f"</{element}>\n"])


def derive_from_xml(path: str) -> None:
    """Make a text file or picture of :func:`save_priors` from the XML file beside it."""
    stem, extension = os.path.splitext(path)
    root = ElementTree.parse(f"{stem}.xml").getroot()
    log_priors = np.array((root.text or "").split(), np.float64)
    if root.tag == "matrix-f32":
        log_priors = log_priors.reshape(int(root.attrib["nRows"]), -1)
    write = {".txt": _write_text, ".png": _write_picture}[extension]
    write(path, log_priors)


def _write_text(path: str, log_priors: np.ndarray) -> None:
    """Write what ``numpy.savetxt`` would: one value per line for a vector, and one row per line for a matrix."""
    write_text(path, _lines(log_priors.reshape(len(log_priors), -1), ".18e"))


def _lines(matrix: np.ndarray, number_format: str) -> Iterator[str]:
    for row in matrix:
        yield " ".join(format(value, number_format) for value in row.tolist()) + "\n"


def _write_picture(path: str, log_priors: np.ndarray) -> None:
    """Draw a vector as a curve over a logarithmic axis, as i6_core does, and a matrix as an image."""
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained")
    axis = figure.subplots()
    if log_priors.ndim == 1:
        axis.semilogy(np.exp(log_priors))
        axis.set(xlabel="class", ylabel="prior")
        axis.grid(True)
    else:
        image = axis.imshow(log_priors, aspect="auto")
        axis.set(xlabel="class", ylabel="condition")
        figure.colorbar(image, label="log prior")
    with open_whole(path) as file:
        figure.savefig(file, format="png")
