"""Parsers, which turn lines into the rows of streams. They are made once per dump, and the index carries them."""

from __future__ import annotations

import abc
import functools
import re
from typing import Any, Sequence

import numpy as np
from numpy.typing import DTypeLike

from ...errors import DataError, accents_hint, require
from ...streams import SparseStream, Stream, StringStream
from ...support.arrays import Ragged, sequence_of
from .lines import Lines, Spans
from .lookup import TokenTable
from .subwords import ReturnnVocabulary
from .vocabulary import Vocabulary

_RARE_SPACES = [character for character in map(chr, range(0x3001)) if character.isspace() and character not in " \t\n"]
_BRACKETS = "(){}["


class LineParser(abc.ABC):
    """Gives one sequence per line in each of its streams. It must pickle, and reads no file."""

    streams: list[Stream]
    end_id: int | None = None
    """The label that the source puts after those of each line."""

    def restart(self) -> None:  # noqa: B027
        """Forget the lines so far. This is called before each shard."""

    @abc.abstractmethod
    def parse(self, lines: Lines) -> list[Ragged]:
        """Return the rows of each stream."""


class StringParser(LineParser):
    def __init__(self, name: str, strip: bool) -> None:
        self.streams = [StringStream(name)]
        self._strip = strip

    def parse(self, lines: Lines) -> list[Ragged]:
        text = lines.text
        if self._strip:
            text = "\n".join(map(str.strip, text.decode().split("\n"))).encode()
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
        return [Ragged(np.frombuffer(text.replace(b"\n", b""), np.uint8), np.diff(ends, prepend=-1) - 1)]


class TokenParser(LineParser):
    """Looks up each token in a vocabulary. ``like_lm_dataset`` makes all of Unicode's white space part them."""

    def __init__(
        self,
        name: str,
        vocab: Vocabulary,
        unknown: str | None,
        dtype: DTypeLike,
        end: str | None = None,
        like_lm_dataset: bool = False,
        clean_brackets: bool | None = None,
    ) -> None:
        self._vocab = vocab
        self._any_space = like_lm_dataset
        self._cleans = like_lm_dataset if clean_brackets is None else clean_brackets
        self._may_clean_known = bool(clean_brackets)
        self._unknown_id = vocab.unknown_id(unknown)
        labels = vocab.labels()
        if end is not None:
            self.end_id = vocab.id_of(end, "the end label")
            # The start label often shares this id. It then names the class, since `delay` asks for that name.
            names = [token for token, number in vocab.ids.items() if number == self.end_id]
            labels[self.end_id] = max(names, key=lambda token: (token == "<s>", token != end, token))
        self.streams = [SparseStream(name, dtype=dtype, labels=labels)]

    def __getstate__(self) -> dict[str, Any]:
        # The table is several times as large as the vocabulary, and is quickly made again.
        return {name: value for name, value in vars(self).items() if name != "_table"}

    @functools.cached_property
    def _table(self) -> TokenTable:
        return TokenTable({token.encode("utf-8", "surrogatepass"): n for token, n in self._vocab.ids.items()})

    def parse(self, lines: Lines) -> list[Ragged]:
        if self._any_space:
            text = lines.text.decode()
            if found := [space for space in _RARE_SPACES if space in text]:  # Each search takes far less than a regex.
                lines.text = re.sub("|".join(found), " ", text).encode()
        if self._cleans and any(bracket in lines.text for bracket in _BRACKETS.encode()):
            texts = lines.text.decode().split("\n")
            lines.text = "\n".join(self._cleaned(text, lines, row) for row, text in enumerate(texts)).encode()
        return [self.look_up(lines, lines.spans())]

    def _cleaned(self, text: str, lines: Lines, row: int) -> str:
        """Return a line as a word-based ``LmDataset`` reads it: without ``(){}``, and with ``[noise]`` in capitals."""
        if not any(bracket in text for bracket in _BRACKETS):
            return text
        words = require("returnn.util.basic", "returnn").parse_orthography(text, postfix=(), word_based=True)
        changed = [word for word in text.split() if word not in words]
        lines.notes[f"stream {self.streams[0].name!r}: tokens with brackets, changed as by LmDataset"] += len(changed)
        if not self._may_clean_known and (known := [word for word in changed if word in self._vocab.ids]):
            raise lines.error(
                row,
                f"{known[0]!r} is in {self._vocab.path}, but LmDataset would change or drop it for its brackets; give "
                "Tokens clean_brackets=True for the ids of LmDataset, or False for those of the text as it stands",
            )
        return " ".join(word.replace(" ", "\xa0") for word in words)  # "[a b]" is one word there, and must stay one.

    def look_up(self, lines: Lines, spans: Spans) -> Ragged:
        ids = self._table.find(lines.text, spans.starts, spans.stops)
        unknown = np.flatnonzero(ids < 0)
        if unknown.size:
            if self._unknown_id < 0:
                token = lines.text[spans.starts[unknown[0]] : spans.stops[unknown[0]]].decode()
                raise lines.error(sequence_of(unknown[0], spans.counts), self._vocab.missing(token))
            ids[unknown] = self._unknown_id
            lines.notes[f"stream {self.streams[0].name!r}: unknown tokens"] += unknown.size
        return Ragged(ids, spans.counts)


class FactorParser(LineParser):
    """Splits tokens such as ``word|f1|f2``, and looks up each factor in its own vocabulary."""

    def __init__(self, factors: Sequence[TokenParser], separator: str) -> None:
        self._factors = list(factors)
        self._separator = separator.encode()
        self.streams = [factor.streams[0] for factor in factors]

    def parse(self, lines: Lines) -> list[Ragged]:
        starts, stops, counts = lines.spans()
        # The text has no NUL, so one can mark where each separator starts. The padding keeps all positions.
        marked = lines.text.replace(self._separator, b"\0".ljust(len(self._separator)))
        cuts = np.flatnonzero(np.frombuffer(marked, np.uint8) == 0)
        num_factors = 1 + np.diff(cuts.searchsorted(stops), prepend=0)
        wrong = np.flatnonzero(num_factors != len(self._factors))
        if wrong.size:
            token = lines.text[starts[wrong[0]] : stops[wrong[0]]].decode()
            raise lines.error(
                sequence_of(wrong[0], counts),
                f"the token {token!r} has {num_factors[wrong[0]]} factors, not {len(self._factors)}; "
                "correct it, or choose another separator",
            )
        # Row n says for every token where its separator n stands, which ends factor n and precedes factor n + 1.
        separators = cuts.reshape(len(starts), len(self._factors) - 1).T
        factor_starts = [starts, *(separators + len(self._separator))]
        factor_stops = [*separators, stops]
        return [
            factor.look_up(lines, Spans(factor_starts[number], factor_stops[number], counts))
            for number, factor in enumerate(self._factors)
        ]


class SubwordParser(LineParser):
    """Passes each line to one of RETURNN's vocabularies: with single spaces between its words, or only stripped."""

    def __init__(
        self, name: str, vocab: ReturnnVocabulary, dtype: DTypeLike, end: str | None = None, only_strip: bool = False
    ) -> None:
        self._vocab = vocab
        self._only_strip = only_strip
        self.streams = [vocab.stream(name, dtype)]
        try:
            self.end_id = None if end is None else vocab.label_to_id(end)
        except KeyError:
            hint = accents_hint(str(end), vocab.labels)
            raise DataError(f"the end label {end!r} is not in the vocabulary of {name!r}{hint}; name another") from None

    def restart(self) -> None:
        self._vocab.restart()

    def parse(self, lines: Lines) -> list[Ragged]:
        sentences = self._sentences(lines)
        try:
            rows = self._vocab.get_seqs(sentences)
        except DataError:
            for position, sentence in enumerate(sentences):
                try:
                    self._vocab.get_seq(sentence)
                except DataError as error:
                    raise lines.error(position, str(error)) from None
            raise
        if self._vocab.unknown_label_id is not None:
            num_unknown = int(np.count_nonzero(rows.values == self._vocab.unknown_label_id))
            lines.notes[f"stream {self.streams[0].name!r}: unknown tokens"] += num_unknown
        return [rows]

    def _sentences(self, lines: Lines) -> list[str]:
        text = lines.text.decode()
        if not self._only_strip and ("  " in text or "\t" in text):
            text = re.sub("[ \t]+", " ", text)
        return [line.strip(None if self._only_strip else " ") for line in text.split("\n")[:-1]]
