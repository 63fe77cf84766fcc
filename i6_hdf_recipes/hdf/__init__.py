"""The file format: writers and reader."""

__all__ = ["HDFReader", "HDFWriter", "NextGenHDFWriter"]

from .read.reader import HDFReader
from .write.writer import HDFWriter, NextGenHDFWriter
