"""Checksums: XXH3 where the package xxhash is installed, and else zlib's CRC-32, which is about a tenth as quick."""

from __future__ import annotations

import importlib
import zlib
from typing import Any, Protocol

XXH3 = "xxh3_64"
CRC32 = "crc32"


class Checksum(Protocol):
    """The part of hashlib's interface that we use."""

    def update(self, data: Any, /) -> None:
        """Take in more bytes."""

    def hexdigest(self) -> str:
        """Return the checksum of all bytes so far."""


def is_available(algorithm: str) -> bool:
    """Say whether this Python can compute a kind of checksum."""
    if algorithm != XXH3:
        return algorithm == CRC32
    try:
        return hasattr(importlib.import_module("xxhash"), "xxh3_64")  # Releases before 2.0 lack it.
    except ImportError:
        return False


def preferred_algorithm() -> str:
    return XXH3 if is_available(XXH3) else CRC32


def new_checksum(algorithm: str) -> Checksum:
    if algorithm == CRC32:
        return _Crc32()
    checksum: Checksum = importlib.import_module("xxhash").xxh3_64()
    return checksum


class _Crc32:
    def __init__(self) -> None:
        self._value = 0

    def update(self, data: Any, /) -> None:
        self._value = zlib.crc32(data, self._value)

    def hexdigest(self) -> str:
        return f"{self._value:08x}"
