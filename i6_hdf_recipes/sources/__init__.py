"""One module per kind of input."""

__all__ = [
    "ArraySource",
    "BlissAudioSource",
    "BlissPhonemeSource",
    "BlissSpeakerSource",
    "BlissWordSource",
    "DurationSource",
    "FactoredHybridSource",
    "FactoredTokens",
    "HDFSource",
    "Numbers",
    "RasrAlignmentSource",
    "RasrFeatureSource",
    "ReturnnDatasetSource",
    "SmsWsjSource",
    "Source",
    "Subwords",
    "TextSource",
    "Tokens",
    "TransformedSource",
]

from .arrays import ArraySource
from .audio import BlissAudioSource
from .base import Source
from .bliss import BlissPhonemeSource, BlissSpeakerSource, BlissWordSource
from .columns import FactoredTokens, Numbers, Subwords, Tokens
from .derived import DurationSource, TransformedSource
from .factored import FactoredHybridSource
from .hdf import HDFSource
from .rasr import RasrAlignmentSource, RasrFeatureSource
from .returnn import ReturnnDatasetSource
from .sms_wsj import SmsWsjSource
from .text import TextSource
