"""Parsers, which turn lines into the rows of streams. They are made once per dump, and the index carries them."""

from __future__ import annotations

import abc
import functools
import itertools
import re
from typing import TYPE_CHECKING, Any, Sequence

import numpy as np

from ...streams import SparseStream, Stream
from ...support.arrays import Ragged, sequence_of
from .lines import Lines, Spans
from .lookup import TokenTable
from .subwords import ReturnnVocabulary
from .vocabulary import Vocabulary

if TYPE_CHECKING:
    from numpy.typing import DTypeLike


class LineParser(abc.ABC):
    """Gives one sequence per line in each of its streams. It must pickle, and reads no file."""

    streams: list[Stream]

    def restart(self) -> None:  # noqa: B027
        """Forget the lines so far. This is called before each shard."""

    @abc.abstractmethod
    def parse(self, lines: Lines) -> list[Ragged]:
        """
        Return the rows of each stream.

        :param lines: those of one block
        """


class TokenParser(LineParser):
    """Looks up each token in a vocabulary."""

    def __init__(self, name: str, vocab: Vocabulary, unknown: str | None, dtype: DTypeLike) -> None:
        """
        :param name: of the stream
        :param vocab: gives the ids
        :param unknown: the token that stands for those outside the vocabulary; without it they are an error
        :param dtype: of the stream
        """
        self._vocab = vocab
        self._unknown_id = vocab.unknown_id(unknown)
        self.streams = [SparseStream(name, dtype=dtype, labels=vocab.labels())]

    def __getstate__(self) -> dict[str, Any]:
        # The table is several times as large as the vocabulary, and is quickly made again.
        return {name: value for name, value in vars(self).items() if name != "_table"}

    @functools.cached_property
    def _table(self) -> TokenTable:
        return TokenTable({token.encode("utf-8", "surrogatepass"): n for token, n in self._vocab.ids.items()})

    def parse(self, lines: Lines) -> list[Ragged]:
        """
        Return the ids of each line's tokens.

        :param lines: those of one block
        """
        return [self.look_up(lines, lines.spans())]

    def look_up(self, lines: Lines, spans: Spans) -> Ragged:
        """
        Return the ids of the given parts of some lines.

        :param lines: hold the text, and take the count of unknown tokens
        :param spans: the parts
        """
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
        """
        :param factors: a parser for each, in their order within a token
        :param separator: between the factors; it holds no white space
        """
        self._factors = list(factors)
        self._separator = separator.encode()
        self.streams = [factor.streams[0] for factor in factors]

    def parse(self, lines: Lines) -> list[Ragged]:
        """
        Return the ids of each factor.

        :param lines: those of one block
        """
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
    """Passes each whole line to one of RETURNN's vocabularies."""

    def __init__(self, name: str, vocab: ReturnnVocabulary, dtype: DTypeLike) -> None:
        """
        :param name: of the stream
        :param vocab: splits a line and gives the ids
        :param dtype: of the stream
        """
        self._vocab = vocab
        self.streams = [vocab.stream(name, dtype)]

    def restart(self) -> None:
        """Start the vocabulary's random draws anew."""
        self._vocab.restart()

    def parse(self, lines: Lines) -> list[Ragged]:
        """
        Return the ids of each line, after joining its words by single spaces.

        :param lines: those of one block
        """
        sequences = []
        for position, line in enumerate(lines.text.decode().split("\n")[:-1]):
            try:
                sequences.append(self._vocab.get_seq(re.sub("[ \t]+", " ", line).strip(" ")))
            except KeyError as error:
                problem = f"the token {error} is unknown; set the option unknown (unknown_label in vocab)"
                raise lines.error(position, problem) from None
        ids = np.fromiter(itertools.chain.from_iterable(sequences), np.int64)
        num_unknown = int(np.count_nonzero(ids == self._vocab.unknown_label_id))
        lines.notes[f"stream {self.streams[0].name!r}: unknown tokens"] += num_unknown
        return [Ragged(ids, np.fromiter(map(len, sequences), np.int64))]
