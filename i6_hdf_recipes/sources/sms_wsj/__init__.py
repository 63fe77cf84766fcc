"""The SMS-WSJ corpus of reverberant two-speaker mixtures, with random access."""

__all__ = ["SmsWsjSource"]

from .source import SmsWsjSource
