"""Several dump jobs as one ``MetaDataset``. ``HDFData.join`` is the general form."""

from __future__ import annotations

from typing import Any, Sequence

from .._sisyphus import Job
from ..errors import DataError, check_choice
from ..support.files import as_list
from .data import files_of_job
from .dataset_dicts import meta_dataset_of
from .extern_data import extern_data_of, whole_extern_data
from .views import Joined, Stored, View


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
    return meta_dataset_of(view, [jobs[0].dataset(reader, **options), *(job.dataset(reader) for job in jobs[1:])])


def meta_extern_data(
    jobs: Sequence[Job], reader: str = "fast", *, streams: Sequence[str] | None = None, infer_same_time: bool = True
) -> Any:
    """Return the ``extern_data`` that fits :func:`meta_dataset`. ``infer_same_time`` is as in ``HDFData``."""
    view = _joined(jobs, reader, streams)
    if view.known_streams() is None:
        return whole_extern_data(view, reader, [], infer_same_time, vocab=False, hashed_as=reader)
    return extern_data_of(view, reader, None, infer_same_time, vocab=False, infer_in_hash=False)


def _joined(jobs: Sequence[Job], reader: str, streams: Sequence[str] | None) -> View:
    check_choice("reader", reader, ("fast", "hdf"))
    if not jobs:
        raise DataError("the list of jobs is empty; pass at least one")
    view = Joined(tuple(Stored(files_of_job(job)) for job in jobs))
    return view if streams is None else view.select(as_list(streams))
