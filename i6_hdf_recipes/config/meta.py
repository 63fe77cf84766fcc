"""Several dump jobs as one ``MetaDataset``, with the hashes of release 1.0. ``HDFData.join`` is the general form."""

from __future__ import annotations

from typing import Any, Sequence

from .._sisyphus import Job
from ..errors import DataError, check_choice
from ..support.files import as_list
from .data import part_of_dump
from .dataset_dicts import meta_dataset_of
from .delayed import Templates
from .extern_data import extern_data_of
from .views import Joined, View


def meta_dataset(
    jobs: Sequence[Job], reader: str = "fast", *, streams: Sequence[str] | None = None, **options: Any
) -> dict[str, Any]:
    """
    Return a dataset dict with the streams of all jobs under their own names.

    :param jobs: the first one decides the sequences and their order; the others need all its tags
    :param reader: "fast" or "hdf"
    :param streams: the streams to give, from any of the jobs; by default all
    :param options: for the first job's dataset: ``seq_ordering``, ``partition_epoch``, ...
    """
    view = _joined(jobs, reader, streams)
    datasets = [jobs[0].dataset(reader, **options), *(job.dataset(reader) for job in jobs[1:])]
    dataset = meta_dataset_of(view, datasets)
    origins = view.known_origins() or {}
    uses_first_job = streams is None or any(origin.part == 0 for origin in origins.values())
    if "seq_ordering" in options and uses_first_job:
        # RETURNN's own class does what is asked here, and with the reader "hdf" needs nothing of this package.
        dataset["class"] = "MetaDataset"
    return dataset


def meta_extern_data(jobs: Sequence[Job], reader: str = "fast", *, streams: Sequence[str] | None = None) -> Any:
    """
    Return the ``extern_data`` that fits :func:`meta_dataset`. Each stream has a time dim of its own.

    :param jobs: as given to :func:`meta_dataset`
    :param reader: likewise
    :param streams: likewise
    """
    view = _joined(jobs, reader, streams)
    if view.known_origins() is None:
        return Templates(view, reader)
    return extern_data_of(view, reader, same_time=None, infer_same_time=False)


def _joined(jobs: Sequence[Job], reader: str, streams: Sequence[str] | None) -> View:
    check_choice("reader", reader, ("fast", "hdf"))
    if not jobs:
        raise DataError("the list of jobs is empty; pass at least one")
    view = Joined(tuple(map(part_of_dump, jobs)))
    return view if streams is None else view.select(as_list(streams))
