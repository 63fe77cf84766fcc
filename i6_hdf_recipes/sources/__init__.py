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
from .base import Source
from .bliss import BlissAudioSource, BlissPhonemeSource, BlissSpeakerSource, BlissWordSource
from .derived import DurationSource, TransformedSource
from .hdf import HDFSource
from .rasr import FactoredHybridSource, RasrAlignmentSource, RasrFeatureSource
from .returnn import ReturnnDatasetSource
from .sms_wsj import SmsWsjSource
from .text import FactoredTokens, Numbers, Subwords, TextSource, Tokens
