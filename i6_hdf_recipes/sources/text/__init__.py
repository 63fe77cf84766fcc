"""Text files and vocabularies, and the sources that read them."""

__all__ = ["FactoredTokens", "Numbers", "Strings", "Subwords", "TextSource", "Tokens"]

from .columns import FactoredTokens, Numbers, Strings, Subwords, Tokens
from .source import TextSource
