"""Checksums: XXH3 where the package xxhash is installed, and else zlib's CRC-32, which is about a tenth as quick."""

from __future__ import annotations

import importlib
import zlib
from typing import Any

XXH3 = "xxh3_64"
CRC32 = "crc32"


def available_algorithms() -> list[str]:
    """Return those that this Python can compute, the quickest first."""
    try:
        has_xxh3 = hasattr(importlib.import_module("xxhash"), XXH3)  # Releases before 2.0 lack it.
    except ImportError:
        has_xxh3 = False
    return [XXH3, CRC32] if has_xxh3 else [CRC32]


class Checksum:
    def __init__(self, algorithm: str) -> None:
        self._xxh3 = importlib.import_module("xxhash").xxh3_64() if algorithm == XXH3 else None
        self._crc = 0

    def update(self, data: Any) -> None:
        if self._xxh3 is None:
            self._crc = zlib.crc32(data, self._crc)
        else:
            self._xxh3.update(data)

    def hexdigest(self) -> str:
        return f"{self._crc:08x}" if self._xxh3 is None else str(self._xxh3.hexdigest())
