"""The ways to turn the lines of a text file into streams."""

from __future__ import annotations

__all__ = ["FactoredTokens", "Numbers", "Subwords", "TextColumn", "Tokens"]

import abc
import contextlib
import itertools
import re
from typing import TYPE_CHECKING, Any, Callable, List, Mapping, Sequence

import numpy as np

from ...errors import DataError, check_choice
from ...streams import DenseStream, ScalarStream, SparseStream, Stream, VectorStream
from ...support.arrays import Ragged, sequence_of
from ...support.files import AnyPath
from ...support.hashing import HashedByArguments, resolved
from .lines import Lines
from .lookup import TokenTable
from .vocabulary import load_returnn_vocabulary, read_vocabulary

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

Parser = Callable[[Lines], List[Ragged]]
"""Gives the rows of each stream."""


class TextColumn(HashedByArguments, abc.ABC):
    """One of the parallel files of a :class:`TextSource`."""

    name: str
    path: AnyPath

    def stream_names(self) -> list[str]:
        return [self.name]

    @abc.abstractmethod
    def load(self, first_line: Lines) -> tuple[list[Stream], Parser]:
        """Read what is needed to parse the file."""


class Tokens(TextColumn):
    """Tokens through a vocabulary: (T,)."""

    def __init__(
        self, name: str, path: AnyPath, vocab: AnyPath, *, unknown: str | None = None, dtype: DTypeLike = "int32"
    ) -> None:
        """
        :param vocab: a JSON or Python dict, or one token per line
        :param unknown: the token that stands for those outside the vocabulary; without it they are an error
        """
        self.name = name
        self.path = path
        self.vocab = vocab
        self.unknown = unknown
        self.dtype = dtype

    def load(self, first_line: Lines) -> tuple[list[Stream], Parser]:
        encoder = _Encoder(self.name, self.vocab, self.unknown, self.dtype)
        return [encoder.stream], lambda lines: [encoder.encode(lines, *lines.spans())]


class FactoredTokens(TextColumn):
    """Tokens such as ``word|f1|f2``, as one stream per factor."""

    def __init__(
        self,
        names: Sequence[str],
        path: AnyPath,
        vocabs: Sequence[AnyPath],
        *,
        separator: str = "|",
        unknown: str | Mapping[str, str] | None = None,
        dtype: DTypeLike = "int32",
    ) -> None:
        """
        :param names: of the streams, in the order of the factors; likewise ``vocabs``
        :param unknown: as in :class:`Tokens`, for all factors or by stream name
        """
        if isinstance(names, str) or not isinstance(vocabs, (list, tuple)) or not 0 < len(names) == len(vocabs):
            raise DataError(f"expected a list of stream names and as many vocabularies, got {names!r} and {vocabs!r}")
        if separator.split() != [separator] or (isinstance(unknown, Mapping) and not set(unknown) <= set(names)):
            raise DataError(
                f"the separator must not be empty or a space, and the keys of unknown must be among {list(names)}"
            )
        self.names = list(names)
        self.path = path
        self.vocabs = list(vocabs)
        self.separator = separator
        self.unknown = unknown
        self.dtype = dtype

    def stream_names(self) -> list[str]:
        return self.names

    def load(self, first_line: Lines) -> tuple[list[Stream], Parser]:
        encoders = [
            _Encoder(
                name, vocab, self.unknown.get(name) if isinstance(self.unknown, Mapping) else self.unknown, self.dtype
            )
            for name, vocab in zip(self.names, self.vocabs)
        ]
        separator = self.separator.encode()

        def parse(lines: Lines) -> list[Ragged]:
            starts, stops, counts = lines.spans()
            marked = np.frombuffer(lines.text.replace(separator, b"\0".ljust(len(separator))), np.uint8)
            cuts = np.flatnonzero(marked == 0)
            factors = 1 + np.diff(cuts.searchsorted(stops), prepend=0)
            for bad in np.flatnonzero(factors != len(encoders))[:1]:
                raise lines.error(
                    sequence_of(bad, counts),
                    f"the token {lines.text[starts[bad] : stops[bad]].decode()!r} has {factors[bad]} factors, not "
                    f"{len(encoders)}; correct it, or choose another separator",
                )
            inner = cuts.reshape(len(starts), len(encoders) - 1).T
            spans = zip([starts, *(inner + len(separator))], [*inner, stops])
            return [encoder.encode(lines, *span, counts) for encoder, span in zip(encoders, spans)]

        return [encoder.stream for encoder in encoders], parse


class Numbers(TextColumn):
    """Numbers: one per line as a scalar, the same count in every line as a vector, or any count as a sequence."""

    KINDS = ("scalar", "vector", "sequence")

    def __init__(
        self,
        name: str,
        path: AnyPath,
        kind: str = "scalar",
        *,
        dtype: DTypeLike | None = None,
        num_classes: int | None = None,
    ) -> None:
        """
        :param dtype: by default float32, or int32 for labels
        :param num_classes: makes the numbers class labels; a sequence is then (T,), not (T, 1)
        """
        check_choice("kind", kind, self.KINDS[::2] if num_classes is not None else self.KINDS)
        self.name = name
        self.path = path
        self.kind = kind
        self.dtype = dtype
        self.num_classes = num_classes

    def load(self, first_line: Lines) -> tuple[list[Stream], Parser]:
        num_classes = resolved(self.num_classes)
        dtype = self.dtype or ("float32" if num_classes is None else "int32")
        stream: Stream
        if self.kind == "scalar":
            stream = ScalarStream(self.name, dtype, num_classes=num_classes)
        elif self.kind == "vector":
            stream = VectorStream(self.name, len(first_line.tokens()[0]) or 1, dtype)
        else:
            stream = (
                DenseStream(self.name, 1, dtype) if num_classes is None else SparseStream(self.name, num_classes, dtype)
            )
        return [stream], lambda lines: [_parse_numbers(lines, stream)]


class Subwords(TextColumn):
    """Whole lines through one of RETURNN's vocabularies, such as BPE or SentencePiece: (T,)."""

    def __init__(self, name: str, path: AnyPath, vocab: Mapping[str, Any], *, dtype: DTypeLike = "int32") -> None:
        """:param vocab: as in a RETURNN config, e.g. ``{"class": "SentencePieces", "model_file": path}``"""
        self.name = name
        self.path = path
        self.vocab = dict(vocab)
        self.dtype = dtype

    def load(self, first_line: Lines) -> tuple[list[Stream], Parser]:
        vocab = load_returnn_vocabulary(self.vocab)

        def parse(lines: Lines) -> list[Ragged]:
            sequences = []
            for position, line in enumerate(lines.text.decode().split("\n")[:-1]):
                try:
                    sequences.append(vocab.get_seq(re.sub("[ \t]+", " ", line).strip(" ")))
                except KeyError as error:
                    raise lines.error(
                        position,
                        f"the token {error} is unknown; set the option unknown (unknown_label in vocab)",
                    ) from None
            values = np.fromiter(itertools.chain.from_iterable(sequences), np.int64)
            lines.notes[f"stream {self.name!r}: unknown tokens"] += int(np.sum(values == vocab.unknown_label_id))
            return [Ragged(values, np.fromiter(map(len, sequences), np.int64))]

        labels = list(vocab.labels)
        named = len(labels) == vocab.num_labels
        return [SparseStream(self.name, vocab.num_labels, self.dtype, labels=labels if named else None)], parse


class _Encoder:
    def __init__(self, name: str, vocab: AnyPath, unknown: str | None, dtype: DTypeLike) -> None:
        self._vocab = read_vocabulary(vocab)
        self._table = TokenTable({token.encode("utf-8", "surrogatepass"): n for token, n in self._vocab.ids.items()})
        self._unknown = self._vocab.unknown_id(unknown)
        self.stream = SparseStream(name, dtype=dtype, labels=self._vocab.labels())

    def encode(self, lines: Lines, starts: np.ndarray, stops: np.ndarray, counts: np.ndarray) -> Ragged:
        ids = self._table.find(lines.text, starts, stops)
        if (unknown := np.flatnonzero(ids < 0)).size:
            if self._unknown < 0:
                token = lines.text[starts[unknown[0]] : stops[unknown[0]]].decode()
                raise lines.error(sequence_of(unknown[0], counts), self._vocab.missing(token))
            ids[unknown] = self._unknown
            lines.notes[f"stream {self.stream.name!r}: unknown tokens"] += unknown.size
        return Ragged(ids, counts)


def _parse_numbers(lines: Lines, stream: Stream) -> Ragged:
    tokens, counts = lines.tokens()
    width = (stream.shape or (1,))[0]
    if not stream.has_time_axis and (bad := np.flatnonzero(counts != width)).size:
        raise lines.error(
            bad[0],
            f"expected {width} numbers, got {counts[bad[0]]}; correct it, or use the kind 'sequence'",
        )
    if stream.dtype.kind in "iu" and b"_" not in lines.text:
        with contextlib.suppress(ValueError, OverflowError):  # Large integers would not survive a float.
            whole = [re.sub(rb"\.0*$", b"", token) for token in tokens] if b"." in lines.text else tokens
            return _as_rows(np.array(list(map(int, whole)), np.int64), counts, stream)
    values = []
    for token in tokens:
        try:
            values.append(float(token.replace(b"_", b"?")))
        except ValueError:
            position = sequence_of(len(values), counts)
            raise lines.error(position, f"{token.decode()!r} is not a number; write it like -1234.5") from None
    return _as_rows(np.array(values), counts, stream)


def _as_rows(values: np.ndarray, counts: np.ndarray, stream: Stream) -> Ragged:
    return Ragged(values.reshape(-1, *stream.shape), counts if stream.has_time_axis else np.ones_like(counts))
