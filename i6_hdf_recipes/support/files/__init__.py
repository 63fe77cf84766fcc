"""Paths, and the reading of text files."""

__all__ = [
    "AnyPath",
    "Paths",
    "as_list",
    "codec_name",
    "files_below",
    "find_beside",
    "is_gzipped",
    "open_input",
    "path_of",
    "read_bytes",
    "read_lines",
    "read_text",
]

from .paths import AnyPath, Paths, as_list, files_below, find_beside, path_of
from .text import codec_name, is_gzipped, open_input, read_bytes, read_lines, read_text
