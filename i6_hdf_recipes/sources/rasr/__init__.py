"""RASR's archives, Flow entries, alignments and tyings, and the sources that read them."""

__all__ = ["FactoredHybridSource", "RasrAlignmentSource", "RasrFeatureSource"]

from .factored import FactoredHybridSource
from .features import RasrFeatureSource
from .labels import RasrAlignmentSource
