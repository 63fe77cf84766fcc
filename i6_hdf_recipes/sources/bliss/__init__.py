"""Bliss corpora and lexicons, and the sources for their audio, transcriptions and speakers."""

__all__ = [
    "BlissAudioSource",
    "BlissPhonemeSource",
    "BlissSpeakerSource",
    "BlissSubwordSource",
    "BlissTextSource",
    "BlissWordSource",
]

from .audio import BlissAudioSource
from .phonemes import BlissPhonemeSource
from .speakers import BlissSpeakerSource
from .text import BlissSubwordSource, BlissTextSource, BlissWordSource
