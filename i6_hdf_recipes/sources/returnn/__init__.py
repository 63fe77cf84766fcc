"""The sources that run RETURNN."""

__all__ = ["ReturnnDatasetSource"]

from .dataset import ReturnnDatasetSource
