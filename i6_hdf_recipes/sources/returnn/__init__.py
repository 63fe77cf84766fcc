"""The sources that run RETURNN."""

__all__ = ["ReturnnDatasetSource", "ReturnnForwardSource"]

from .dataset import ReturnnDatasetSource
from .forward import ReturnnForwardSource
