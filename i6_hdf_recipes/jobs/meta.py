"""Several dump jobs as one ``MetaDataset``."""

from __future__ import annotations

__all__ = ["meta_dataset", "meta_extern_data"]

from typing import Any, Sequence

from ..errors import DataError, check_choice
from ..support.files import as_list
from .config import FromReports
from .dump import DumpNextGenHDFJob


def meta_dataset(
    jobs: Sequence[DumpNextGenHDFJob], reader: str = "fast", *, streams: Sequence[str] | None = None, **options: Any
) -> dict[str, Any]:
    """
    A dataset dict with the streams of all jobs under their own names. The others need every tag of the first job.

    :param reader: "fast" or "hdf"; ``NextGenHDFDataset`` cannot control the order
    :param streams: the streams to give, from any of the jobs; by default all
    :param options: for the first job's dataset, which controls the order: ``seq_ordering``, ``partition_epoch``, ...
    """
    check_choice("reader", reader, ("fast", "hdf"))
    owners = _owners(jobs, streams)
    datasets = {f"dump{n}": job.dataset(reader, **({} if n else options)) for n, job in enumerate(jobs)}
    if owners is None:
        data_map: Any = FromReports("data_map", [job.out_report for job in jobs], streams)
    else:
        data_map = {name: (f"dump{number}", name) for name, number in owners.items()}
    return {"class": "MetaDataset", "datasets": datasets, "data_map": data_map, "seq_order_control_dataset": "dump0"}


def meta_extern_data(
    jobs: Sequence[DumpNextGenHDFJob], reader: str = "fast", *, streams: Sequence[str] | None = None
) -> Any:
    """The ``extern_data`` that fits :func:`meta_dataset`."""
    check_choice("reader", reader, ("fast", "hdf"))
    if (owners := _owners(jobs, streams)) is None:
        return FromReports(reader, [job.out_report for job in jobs], streams)
    return {name: jobs[number].extern_data(reader)[name] for name, number in owners.items()}


def _owners(jobs: Sequence[DumpNextGenHDFJob], streams: Sequence[str] | None) -> dict[str, int] | None:
    """The job that has each of the streams, if that is known before the run."""
    if not jobs:
        raise DataError("the list of jobs is empty; pass at least one")
    names = [job.recipe.stream_names() for job in jobs]
    owners: dict[str, int] = {}
    for number, some in enumerate(names):
        for name in some or ():
            if owners.setdefault(name, number) != number:
                raise DataError(f"jobs {owners[name]} and {number} both have a stream {name!r}; name them differently")
    if None in names:
        return None
    chosen = list(owners) if streams is None else as_list(streams)
    for name in chosen:
        check_choice("the stream", name, owners)
    return {name: owners[name] for name in chosen}
