"""RETURNN dataset classes. Put the class itself in the config: ``{"class": FastHDFDataset, ...}``."""

__all__ = [
    "FastHDFDataset",
    "SmsWsjMixtureEarlyAlignmentDataset",
    "SmsWsjMixtureEarlyBpeDataset",
    "SmsWsjMixtureEarlyDataset",
]

from ..errors import require

require("returnn.datasets.basic", "returnn")  # Without RETURNN, this names the extra before an import below fails.

from .hdf import FastHDFDataset  # noqa: E402
from .sms_wsj import (  # noqa: E402
    SmsWsjMixtureEarlyAlignmentDataset,
    SmsWsjMixtureEarlyBpeDataset,
    SmsWsjMixtureEarlyDataset,
)
