"""The columns of a :class:`TextSource`: each says how the lines of one file become streams."""

from __future__ import annotations

import abc
from typing import Any, Mapping, Sequence

from numpy.typing import DTypeLike

from ...errors import DataError, check_choice
from ...streams import DenseStream, ScalarStream, SparseStream, VectorStream
from ...support.files import AnyPath, Paths, as_list, codec_name, read_beside_text, with_encoding
from ...support.hashing import HashedByArguments, resolved
from ..index import Scan
from .line_file import LineFile
from .lines import Lines
from .numbers import NumberParser
from .parsers import FactorParser, LineParser, StringParser, SubwordParser, TokenParser
from .subwords import ReturnnVocabulary
from .vocabulary import Vocabulary, read_vocabulary


class TextColumn(HashedByArguments, abc.ABC):
    """One of the parallel files of a :class:`TextSource`."""

    name: str
    path: Paths

    def _keep_paths(self, path: Paths) -> None:
        paths = as_list(path)
        if not paths:
            raise DataError(f"{type(self).__name__} got an empty list of files; pass at least one")
        self.path = paths[0] if len(paths) == 1 else paths  # A list of one path gives the same job as that path.

    def stream_names(self) -> list[str]:
        """Return the names of the column's streams, without reading a file."""
        return [self.name]

    @abc.abstractmethod
    def parser(self, file: LineFile, scan: Scan) -> LineParser:
        """Read the small files that the column needs, and return what parses its lines."""


class Tokens(TextColumn):
    """Tokens, each looked up in a vocabulary. They give a stream of shape (T,)."""

    def __init__(
        self,
        name: str,
        path: Paths,
        vocab: AnyPath,
        *,
        unknown: str | None = None,
        end: str | None = None,
        clean_brackets: bool | None = None,
        dtype: DTypeLike = "int32",
        encoding: str | None = None,
    ) -> None:
        """
        :param name: of the stream
        :param path: the text: a file, or a list of files that are read in turn
        :param vocab: a JSON or Python dict from token to id, or a file with a token, or a token and its id, per line
        :param unknown: the token that stands for those outside the vocabulary; without it they are an error
        :param end: a token to put after each line, such as "</s>"
        :param clean_brackets: delete ``(){}`` and put ``[noise]`` in capitals, as a word-based ``LmDataset`` does. By
            default that happens with ``skip_empty``, and is an error where it would change a token of the vocabulary.
        :param dtype: of the stream
        :param encoding: of the vocabulary
        """
        check_choice("clean_brackets", clean_brackets, (None, True, False))
        self.name = name
        self._keep_paths(path)
        self.vocab = vocab
        self.unknown = unknown
        self.end = end
        self.clean_brackets = clean_brackets
        self.dtype = dtype
        self.encoding = encoding and codec_name(encoding)

    def parser(self, file: LineFile, scan: Scan) -> LineParser:
        vocab = _vocabulary(self.vocab, self.encoding, file, scan)
        return TokenParser(self.name, vocab, self.unknown, self.dtype, self.end, file.skip_empty, self.clean_brackets)


class FactoredTokens(TextColumn):
    """Tokens such as ``word|f1|f2``. They give a stream of shape (T,) for each factor."""

    def __init__(
        self,
        names: Sequence[str],
        path: Paths,
        vocabs: Sequence[AnyPath],
        *,
        separator: str = "|",
        unknown: str | Mapping[str, str] | None = None,
        dtype: DTypeLike = "int32",
        encoding: str | None = None,
    ) -> None:
        """
        :param names: of the streams, in the order of the factors
        :param path: the text: a file, or a list of files that are read in turn
        :param vocabs: a vocabulary for each factor, as for :class:`Tokens`
        :param separator: between the factors of a token
        :param unknown: as for :class:`Tokens`: one for all factors, or a dict by stream name
        :param dtype: of the streams
        :param encoding: of the vocabularies
        """
        if isinstance(names, str) or not isinstance(vocabs, (list, tuple)) or not 0 < len(names) == len(vocabs):
            raise DataError(f"expected a list of stream names and as many vocabularies, got {names!r} and {vocabs!r}")
        if separator.split() != [separator]:
            raise DataError(f"the separator {separator!r} is empty or holds a space; choose one like '|'")
        if isinstance(unknown, Mapping) and not set(unknown) <= set(names):
            raise DataError(f"the keys of unknown must be among {list(names)}, but are {list(unknown)}")
        self.names = list(names)
        self._keep_paths(path)
        self.vocabs = list(vocabs)
        self.separator = separator
        self.unknown = unknown
        self.dtype = dtype
        self.encoding = encoding and codec_name(encoding)

    def stream_names(self) -> list[str]:
        return self.names

    def parser(self, file: LineFile, scan: Scan) -> LineParser:
        factors = []
        for name, vocab in zip(self.names, self.vocabs):
            unknown = self.unknown.get(name) if isinstance(self.unknown, Mapping) else self.unknown
            factors.append(TokenParser(name, _vocabulary(vocab, self.encoding, file, scan), unknown, self.dtype))
        scan.same_length.append(self.names)
        return FactorParser(factors, self.separator)


class Numbers(TextColumn):
    """Numbers: one per line as a scalar, the same count in every line as a vector, or any count as a sequence."""

    KINDS = ("scalar", "vector", "sequence")

    def __init__(
        self,
        name: str,
        path: Paths,
        kind: str = "scalar",
        *,
        dtype: DTypeLike | None = None,
        num_classes: int | None = None,
    ) -> None:
        """
        :param name: of the stream
        :param path: the text: a file, or a list of files that are read in turn
        :param kind: "scalar", "vector" or "sequence"
        :param dtype: by default float32, or int32 for labels
        :param num_classes: makes the numbers class labels; a sequence is then (T,), not (T, 1)
        """
        check_choice("kind", kind, self.KINDS if num_classes is None else ("scalar", "sequence"))
        self.name = name
        self._keep_paths(path)
        self.kind = kind
        self.dtype = dtype
        self.num_classes = num_classes

    def parser(self, file: LineFile, scan: Scan) -> LineParser:
        num_classes = resolved(self.num_classes)
        default_dtype = "float32" if num_classes is None else "int32"
        dtype = default_dtype if self.dtype is None else self.dtype
        if self.kind == "scalar":
            return NumberParser(ScalarStream(self.name, dtype, num_classes=num_classes), 1)
        if self.kind == "vector":
            size = max(len(Lines(file.line(0)).spans().starts), 1)  # The parser reports a blank first line.
            return NumberParser(VectorStream(self.name, size, dtype), size)
        if num_classes is None:
            return NumberParser(DenseStream(self.name, 1, dtype), None)
        return NumberParser(SparseStream(self.name, num_classes, dtype), None)


class Subwords(TextColumn):
    """Whole lines through one of RETURNN's vocabularies, such as BPE or SentencePiece. They give a stream (T,)."""

    def __init__(
        self,
        name: str,
        path: Paths,
        vocab: Mapping[str, Any],
        *,
        end: str | None = None,
        dtype: DTypeLike = "int32",
        encoding: str | None = None,
    ) -> None:
        """
        :param name: of the stream
        :param path: the text: a file, or a list of files that are read in turn
        :param vocab: as in a RETURNN config, such as ``{"class": "SentencePieces", "model_file": path}``
        :param end: a label to put after each line, such as "</s>"
        :param dtype: of the stream
        :param encoding: of the vocabulary and the BPE codes
        """
        if not isinstance(vocab, Mapping):
            raise DataError(f"vocab is {vocab!r}; pass a dict as in a RETURNN config, or use Tokens with that file")
        self.name = name
        self._keep_paths(path)
        self.vocab = dict(vocab)
        self.end = end
        self.dtype = dtype
        self.encoding = encoding and codec_name(encoding)

    def parser(self, file: LineFile, scan: Scan) -> LineParser:
        vocab = ReturnnVocabulary(self.vocab, scan, encoding=self.encoding, text_encoding=file.encoding)
        return SubwordParser(self.name, vocab, self.dtype, self.end, file.skip_empty)


class Strings(TextColumn):
    """Each line as a string, without its line end. A training can derive labels from it."""

    def __init__(self, name: str, path: Paths) -> None:
        """
        :param name: of the stream
        :param path: the text: a file, or a list of files that are read in turn
        """
        self.name = name
        self._keep_paths(path)

    def parser(self, file: LineFile, scan: Scan) -> LineParser:
        return StringParser(self.name, file.skip_empty)


def _vocabulary(path: AnyPath, encoding: str | None, text: LineFile, scan: Scan) -> Vocabulary:
    return read_beside_text(read_vocabulary, with_encoding(scan.declare(path), encoding), text.encoding)
