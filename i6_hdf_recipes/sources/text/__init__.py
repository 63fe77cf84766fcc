"""Text files and vocabularies, and the sources that read them."""

__all__ = ["FactoredTokens", "Numbers", "Subwords", "TextSource", "Tokens"]

from .columns import FactoredTokens, Numbers, Subwords, Tokens
from .source import TextSource
