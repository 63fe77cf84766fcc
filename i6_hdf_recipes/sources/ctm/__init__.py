"""CTM files, which list recognised or aligned words with their times."""

__all__ = ["CtmSource"]

from .source import CtmSource
