"""The file format: writers and reader."""

__all__ = ["HDFReader", "HDFWriter", "NextGenHDFWriter"]

from .reader import HDFReader
from .writer import HDFWriter, NextGenHDFWriter
