"""Paths, and the reading of text files."""

__all__ = [
    "AnyPath",
    "Paths",
    "TextFile",
    "as_list",
    "codec_name",
    "decode",
    "decoded_pieces",
    "encoding_of",
    "existing",
    "files_below",
    "filled_lines",
    "find_beside",
    "first_of",
    "held_in_memory",
    "line_at",
    "open_input",
    "path_of",
    "read_beside_text",
    "read_bytes",
    "read_lines",
    "read_text",
    "stands_for_list",
    "text_pieces",
    "with_encoding",
]

from .encodings import TextFile, codec_name, decode, encoding_of, read_beside_text, with_encoding
from .paths import AnyPath, Paths, as_list, existing, files_below, find_beside, first_of, path_of, stands_for_list
from .text import (
    decoded_pieces,
    filled_lines,
    held_in_memory,
    line_at,
    open_input,
    read_bytes,
    read_lines,
    read_text,
    text_pieces,
)
