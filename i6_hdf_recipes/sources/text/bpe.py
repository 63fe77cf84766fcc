"""The codes of byte pair encoding, and a quick way through RETURNN's encoder for them."""

from __future__ import annotations

import array
import re
from typing import Any, Dict

import numpy as np

from ...errors import DataError
from ...support.arrays import Ragged
from ...support.files import AnyPath, path_of, read_text

_MAX_CACHED_WORDS = 2**20


def read_bpe_codes(path: AnyPath) -> str:
    """Check subword-nmt's codes, and return them with one space in each line and no blank line."""
    name, merges = path_of(path), []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        symbols = re.findall(r"[^ \t]+", line.rstrip("\r"))
        if len(symbols) == 2:
            merges.append(f"{symbols[0]} {symbols[1]}\n")
        elif len(symbols) == 3 and symbols[2].isdigit():
            raise DataError(
                f"{name}, line {number}: {line[:80]!r} ends in a count, as in fastBPE's codes; cut the counts off, and "
                "add '#version: 0.2' as the first line"
            )
        elif symbols:
            raise DataError(
                f"{name}, line {number}: expected two symbols to merge, not {line[:80]!r}; pass subword-nmt's codes"
            )
    if not merges:
        raise DataError(f"the BPE file {name} is empty; learn the codes again")
    if not merges[0].startswith("#version:"):
        _check_version_1(merges, name)
    elif not re.fullmatch(r"#version: 0\.[12](\.0+)*\n", merges[0]):
        raise DataError(f"{name} starts with {merges[0].strip()!r:.80}; RETURNN knows only versions 0.1 and 0.2")
    return "".join(merges)


def _check_version_1(merges: list[str], name: str) -> None:
    """Without a header, the end of a word is a symbol of its own. Codes that never take it have lost theirs."""
    ends = [merge for merge in merges if merge.endswith("</w>\n")]
    if ends and not any(merge.endswith(" </w>\n") for merge in ends):
        raise DataError(
            f"{name} has the merge {ends[0].strip()!r:.80}, which only version 0.2 of the codes can apply; add "
            "'#version: 0.2' as the first line"
        )


class WordCache(Dict[str, bytes]):
    """The ids that RETURNN's ``BytePairEncoding`` gives each word, as bytes, which are quicker to join than lists."""

    def __init__(self, vocab: Any) -> None:
        self._vocab = vocab
        self._postfix = array.array("i", vocab.seq_postfix).tobytes()
        # The encoder asks whether each piece is among the labels, and would search a list for that.
        vocab.bpe.labels = set(vocab.bpe.labels)

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _MAX_CACHED_WORDS:
            self.clear()
            vars(self._vocab.bpe).get("_bpe_encode_cache", {}).clear()
        ids = self[word] = self._ids_of(word)
        return ids

    def encode(self, text: str) -> Ragged:
        """Return the ids of each line. A piece outside a vocabulary without an unknown label raises ``KeyError``."""
        join, ids_of = b"".join, self.__getitem__
        # RETURNN leaves the words in "$name { a b }" whole. Nowhere else does a word depend on its neighbours.
        lines = [self._ids_of(line) if "{" in line else join(map(ids_of, line.split())) for line in text.split("\n")]
        sizes = np.fromiter(map(len, lines), np.int64, len(lines)) + len(self._postfix)
        return Ragged(np.frombuffer(self._postfix.join(lines) + self._postfix, np.int32), sizes // 4)

    def _ids_of(self, words: str) -> bytes:
        return array.array("i", self._vocab.get_seq_indices(self._vocab.bpe.segment_sentence(words))).tobytes()
