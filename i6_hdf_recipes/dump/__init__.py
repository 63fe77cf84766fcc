"""The pipeline: plan, join, write each shard, report."""

__all__ = ["DumpResult", "LengthMatch", "dump_hdf"]

from .lengths import LengthMatch
from .run import DumpResult, dump_hdf
