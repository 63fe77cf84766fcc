"""One module per kind of input. The package exports the names that are listed here, and ``i6-hdf dump`` runs them."""

__all__ = [
    "ArraySource",
    "BlissAudioSource",
    "BlissPhonemeSource",
    "BlissSpeakerSource",
    "BlissSubwordSource",
    "BlissTextSource",
    "BlissWordSource",
    "CtmSource",
    "DurationSource",
    "FactoredHybridSource",
    "FactoredTokens",
    "HDFSource",
    "HuggingFaceSource",
    "Numbers",
    "OggZipSource",
    "RasrAlignmentSource",
    "RasrFeatureSource",
    "ReturnnDatasetSource",
    "ReturnnForwardSource",
    "SearchOutputSource",
    "SmsWsjSource",
    "Source",
    "Strings",
    "Subwords",
    "TextSource",
    "Tokens",
    "TransformedSource",
]

from .arrays import ArraySource
from .base import Source
from .bliss import (
    BlissAudioSource,
    BlissPhonemeSource,
    BlissSpeakerSource,
    BlissSubwordSource,
    BlissTextSource,
    BlissWordSource,
)
from .ctm import CtmSource
from .derived import DurationSource, TransformedSource
from .hdf import HDFSource
from .hugging_face import HuggingFaceSource
from .ogg_zip import OggZipSource
from .rasr import FactoredHybridSource, RasrAlignmentSource, RasrFeatureSource
from .returnn import ReturnnDatasetSource, ReturnnForwardSource
from .sms_wsj import SmsWsjSource
from .text import FactoredTokens, Numbers, Strings, Subwords, TextSource, Tokens
from .text.search_output import SearchOutputSource
