"""Corpora in Hugging Face's format, read with pyarrow alone."""

__all__ = ["HuggingFaceSource"]

from .source import HuggingFaceSource
