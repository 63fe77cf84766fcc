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
    "files_below",
    "find_beside",
    "held_in_memory",
    "is_gzipped",
    "line_at",
    "open_input",
    "path_of",
    "read_beside_text",
    "read_bytes",
    "read_lines",
    "read_text",
    "stands_for_list",
    "text_lines",
    "text_pieces",
    "with_encoding",
    "wrong_encoding",
]

from .encodings import TextFile, codec_name, decode, encoding_of, read_beside_text, with_encoding, wrong_encoding
from .paths import AnyPath, Paths, as_list, files_below, find_beside, path_of, stands_for_list
from .pieces import decoded_pieces, line_at, text_lines, text_pieces
from .text import held_in_memory, is_gzipped, open_input, read_bytes, read_lines, read_text
