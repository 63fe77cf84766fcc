"""Paths, and the reading of text files."""

__all__ = [
    "AnyPath",
    "Paths",
    "TextFile",
    "as_list",
    "codec_name",
    "decode",
    "files_below",
    "find_beside",
    "is_gzipped",
    "open_input",
    "path_of",
    "read_bytes",
    "read_lines",
    "read_text",
    "stands_for_list",
    "with_encoding",
    "with_fallback",
]

from .encodings import TextFile, codec_name, decode, with_encoding, with_fallback
from .paths import AnyPath, Paths, as_list, files_below, find_beside, path_of, stands_for_list
from .text import is_gzipped, open_input, read_bytes, read_lines, read_text
