"""The earlier home of the feature and alignment sources."""

__all__ = ["RasrAlignmentSource", "RasrFeatureSource"]

from .features import RasrFeatureSource
from .labels import RasrAlignmentSource
