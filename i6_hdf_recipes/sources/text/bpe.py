"""The codes of byte pair encoding, and a quick way to the ids that RETURNN gets from them."""

from __future__ import annotations

import itertools
import re
from typing import Any

import numpy as np

from ...errors import DataError
from ...support.arrays import Ragged, offsets_of
from ...support.files import AnyPath, path_of, read_text
from .lines import Lines
from .lookup import TokenTable

_MAX_CACHED_WORDS = 2**20
_NEVER = 2**30
"""The rank of a pair that is not merged."""
_CATEGORY = re.compile(r"\$\S+[^\S\n]+\{")
"""RETURNN leaves the words in "$name { a b }" whole. Nowhere else do a word's pieces depend on its neighbours."""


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


class WordCache:
    """Splits each distinct word once, and then finds the words of a text and copies their ids with numpy alone."""

    def __init__(self, vocab: Any, codes: str) -> None:
        """``vocab`` is RETURNN's ``BytePairEncoding`` for these codes."""
        self._vocab = vocab
        self._ranks = {tuple(line.split()): rank for rank, line in reversed(list(enumerate(codes.splitlines())))}
        self._end_is_a_symbol = not codes.startswith("#version: 0.2")
        self._last_ids = {label: number for number, label in enumerate(vocab.labels)}
        self._inner_ids = {label[:-2]: number for label, number in self._last_ids.items() if label.endswith("@@")}
        vocab.bpe.labels = set(vocab.labels)  # RETURNN asks if each piece is among them, and would search a list.
        self._clear()

    def encode(self, text: str) -> Ragged | None:
        """Return the ids of each line, or None if RETURNN must do the work, if only to name an unknown piece."""
        if "$" in text and _CATEGORY.search(text):
            return None
        if len(self._numbers) > _MAX_CACHED_WORDS:
            self._clear()
        lines = Lines(text.encode() + b"\n")
        starts, stops, counts = lines.spans()
        words = self._table.find(lines.text, starts, stops)
        missed = np.flatnonzero(words < 0)
        spans = zip(starts[missed].tolist(), stops[missed].tolist())
        try:
            words[missed] = self._numbers_of([lines.text[start:stop] for start, stop in spans])
        except KeyError:
            return None
        line_starts = offsets_of(counts)
        if self._vocab.seq_postfix:
            words = np.insert(words, line_starts[1:], 0)
            line_starts += np.arange(len(line_starts))
        firsts = self._offsets.take(words)
        sizes = self._offsets.take(words + 1) - firsts
        offsets = offsets_of(sizes)
        places = np.arange(offsets[-1]) + np.repeat(firsts - offsets[:-1], sizes)
        return Ragged(self._ids.take(places), np.diff(offsets[line_starts]))

    def _clear(self) -> None:
        # Word n has the ids from offset n to the next. Word 0 stands for the end of a line.
        self._numbers = {b"": 0}
        self._ids = np.array(self._vocab.seq_postfix, np.int32)
        self._offsets = np.array([0, len(self._ids)])
        self._table, self._num_missed = TokenTable({}), 0

    def _numbers_of(self, words: list[bytes]) -> list[int]:
        """Look up the words that the table lacks, and split those that are new."""
        if new := [word for word in dict.fromkeys(words) if word not in self._numbers]:
            ids = [self._ids_of(word.decode()) for word in new]
            self._numbers.update(zip(new, itertools.count(len(self._numbers))))
            self._ids = np.append(self._ids, np.fromiter(itertools.chain.from_iterable(ids), np.int32))
            self._offsets = np.append(self._offsets, self._offsets[-1] + np.cumsum(list(map(len, ids))))
        self._num_missed += len(words)
        if self._num_missed > len(self._numbers):  # By now, the misses have cost as much as a new table does.
            self._table, self._num_missed = TokenTable(self._numbers), 0
        return list(map(self._numbers.__getitem__, words))

    def _ids_of(self, word: str) -> list[int]:
        # RETURNN has rules of its own for these marks and for rare spaces, and splits a piece that is no label.
        if word[0] != "$" and "</w>" not in word and word.isprintable():
            *inner, last = self._pieces_of(word)
            ids = [*map(self._inner_ids.get, inner), self._last_ids.get(last)]
            if None not in ids:
                return ids  # type: ignore[return-value]
        vars(self._vocab.bpe).get("_bpe_encode_cache", {}).clear()  # It would grow without a limit.
        return self._vocab.get_seq_indices(self._vocab.bpe.segment_sentence(word))

    def _pieces_of(self, word: str) -> list[str]:
        """Merge the pair of the lowest rank, again and again. Unlike RETURNN, look up only the pairs that changed."""
        symbols = [*word, "</w>"] if self._end_is_a_symbol else [*word[:-1], word[-1] + "</w>"]
        rank_of = self._ranks.get
        ranks = list(map(rank_of, zip(symbols, symbols[1:]), itertools.repeat(_NEVER)))
        while ranks and (best := min(ranks)) != _NEVER:
            while best in ranks:
                at = ranks.index(best)
                merged = symbols[at] = symbols[at] + symbols.pop(at + 1)
                del ranks[at]
                if at:
                    ranks[at - 1] = rank_of((symbols[at - 1], merged), _NEVER)
                if at < len(ranks):
                    ranks[at] = rank_of((merged, symbols[at + 1]), _NEVER)
        last = symbols.pop()[: -len("</w>")]
        return [*symbols, last] if last else symbols
