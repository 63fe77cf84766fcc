"""Several dump jobs as one ``MetaDataset``."""

from __future__ import annotations

__all__ = ["meta_dataset", "meta_extern_data"]

from typing import Any, Sequence

from ..errors import DataError, check_choice
from .config import FromReports
from .dump import DumpNextGenHDFJob


def meta_dataset(jobs: Sequence[DumpNextGenHDFJob], reader: str = "fast", **options: Any) -> dict[str, Any]:
    """
    A dataset dict with the streams of all jobs under their own names. The others need every tag of the first job.

    :param reader: "fast" or "hdf"; ``NextGenHDFDataset`` cannot control the order
    :param options: for the first job's dataset, which controls the order: ``seq_ordering``, ``partition_epoch``, ...
    """
    check_choice("reader", reader, ("fast", "hdf"))
    owners = _owners(jobs)
    datasets = {f"dump{n}": job.dataset(reader, **({} if n else options)) for n, job in enumerate(jobs)}
    if owners is None:
        data_map: Any = FromReports("data_map", [job.out_report for job in jobs])
    else:
        data_map = {name: (f"dump{number}", name) for name, number in owners.items()}
    return {"class": "MetaDataset", "datasets": datasets, "data_map": data_map, "seq_order_control_dataset": "dump0"}


def meta_extern_data(jobs: Sequence[DumpNextGenHDFJob], reader: str = "fast") -> Any:
    """The ``extern_data`` that fits :func:`meta_dataset`."""
    check_choice("reader", reader, ("fast", "hdf"))
    if _owners(jobs) is None:
        return FromReports(reader, [job.out_report for job in jobs])
    return {name: template for job in jobs for name, template in job.extern_data(reader).items()}


def _owners(jobs: Sequence[DumpNextGenHDFJob]) -> dict[str, int] | None:
    """The job that has each stream, if that is known before the run."""
    if not jobs:
        raise DataError("the list of jobs is empty; pass at least one")
    names = [job.recipe.stream_names() for job in jobs]
    owners: dict[str, int] = {}
    for number, some in enumerate(names):
        for name in some or ():
            if owners.setdefault(name, number) != number:
                raise DataError(f"jobs {owners[name]} and {number} both have a stream {name!r}; name them differently")
    return None if None in names else owners
