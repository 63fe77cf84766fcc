"""RETURNN's search outputs and i6_core's text dicts, as pseudo labels."""

from __future__ import annotations

__all__ = ["SearchOutputSource"]

import array
import ast
import contextlib
import json
import math
import os
import re
import warnings
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, Iterator, List, Mapping, Tuple, Union

import numpy as np

from ...errors import DataError, DataWarning
from ...streams import ScalarStream
from ...streams.block import Block
from ...support.arrays import Ragged, split_by_size
from ...support.files import AnyPath, codec_name, path_of, with_encoding
from ...support.tags import pack_tags
from ..base import BlockSource
from ..index import PER_SEQUENCE, Index, Scan
from .line_file import LineFile, text_pieces
from .lines import Lines
from .parsers import LineParser, SubwordParser, TokenParser
from .subwords import ReturnnVocabulary
from .vocabulary import read_vocabulary

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

MAX_TEXT_LENGTH = 2**20
"""The limit on one hypothesis, in characters as the file writes it."""
_TOO_LONG = f"a text has more than {MAX_TEXT_LENGTH} characters; is it the right file?"
_BLOCK_BYTES = 2**18

_Result = Union[str, List[Tuple[float, str]]]
"""What the file has for one tag: a text, or an n-best list of score and text."""


@dataclass(frozen=True)
class SearchOutputIndex(Index):
    """The best hypothesis of each entry, as a line of a file in the work folder."""

    numbers: np.ndarray = field(metadata=PER_SEQUENCE)
    """Of the lines, from 0."""
    scores: np.ndarray = field(metadata=PER_SEQUENCE)
    texts: LineFile
    parser: LineParser
    score_name: str | None
    """None if no score is stored."""


class SearchOutputSource(BlockSource[SearchOutputIndex]):
    """
    Gives the best hypothesis in a search output as labels (T,), and its score if the file has scores.

    The file is a Python or JSON dict from tag to text, or to an n-best list of score and text. It is never evaluated.
    """

    def __init__(
        self,
        path: AnyPath,
        vocab: AnyPath | Mapping[str, Any],
        *,
        name: str = "labels",
        score_name: str | None = "score",
        output_layer: str | None = None,
        unknown: str | None = None,
        dtype: DTypeLike = "int32",
        encoding: str | None = None,
    ) -> None:
        """
        :param path: a search output of RETURNN or a text dict of i6_core, plain or gzipped
        :param vocab: a vocabulary file, in which each token is looked up; or the options of a RETURNN vocabulary,
            such as BPE, which splits the words
        :param name: of the stream of labels
        :param score_name: of the stream of scores; None leaves them out
        :param output_layer: the one to take, if the search had several
        :param unknown: the token that stands for those outside a vocabulary file; without it they are an error
        :param dtype: of the labels
        :param encoding: of the vocabulary
        """
        if unknown is not None and isinstance(vocab, Mapping):
            raise DataError("unknown is for a vocabulary file; give a RETURNN vocabulary its option unknown_label")
        self.path = path
        self.vocab = dict(vocab) if isinstance(vocab, Mapping) else vocab
        self.name = name
        self.score_name = score_name
        self.output_layer = output_layer
        self.unknown = unknown
        self.dtype = dtype
        self.encoding = encoding and codec_name(encoding)

    def stream_names(self) -> list[str] | None:
        """Return the name of the labels if no score is wanted. Otherwise only the file can tell, so return None."""
        return [self.name] if self.score_name is None else None

    def index(self, scan: Scan) -> SearchOutputIndex:
        """
        Read the vocabulary, and copy the best hypothesis of each entry into the work folder.

        :param scan: takes both files
        """
        origin = path_of(scan.declare(self.path))
        parser = self._parser(scan)
        scores = array.array("d")
        best_path = os.path.join(scan.workdir, "best")
        with open(best_path, "wb") as best:
            tags = pack_tags(self._copy_best(scan, best, scores), origin)
        texts, numbers = LineFile(best_path, best_path), np.arange(len(tags))
        if not scores or self.score_name is None:
            return SearchOutputIndex(origin, parser.streams, tags, numbers, np.zeros(len(tags)), texts, parser, None)
        streams = [*parser.streams, ScalarStream(self.score_name, "float32")]
        return SearchOutputIndex(origin, streams, tags, numbers, np.array(scores), texts, parser, self.score_name)

    def blocks(self, index: SearchOutputIndex) -> Iterator[Block]:
        """
        Turn the hypotheses of one shard into labels.

        :param index: the shard's part of the index
        """
        index.parser.restart()
        ranges = index.texts.ranges(index.numbers)
        for part in split_by_size(ranges[:, 1] - ranges[:, 0], _BLOCK_BYTES):
            yield self._block(index, part, index.texts.read(ranges[part]))

    def _block(self, index: SearchOutputIndex, part: slice, text: bytes) -> Block:
        tags = index.tags[part]
        lines = Lines(text, lambda position: f"{index.origin}, sequence {tags[position].decode()!r}")
        (labels,) = index.parser.parse(lines)
        block = Block({self.name: labels}, notes=lines.notes)
        block.notes[f"stream {self.name!r}: empty hypotheses"] = int(np.count_nonzero(labels.lengths == 0))
        if index.score_name is not None:
            block.data[index.score_name] = Ragged(index.scores[part], np.ones(len(tags), np.int64))
        return block

    def _parser(self, scan: Scan) -> LineParser:
        if isinstance(self.vocab, Mapping):
            return SubwordParser(self.name, ReturnnVocabulary(self.vocab, scan, encoding=self.encoding), self.dtype)
        vocab = read_vocabulary(with_encoding(scan.declare(self.vocab), self.encoding))
        return TokenParser(self.name, vocab, self.unknown, self.dtype)

    def _copy_best(self, scan: Scan, file: IO[bytes], scores: array.array[float]) -> Iterator[str]:
        """Yield each tag, write its best text as a line of the file, and append the score if it has one."""
        mark = self._subword_mark()
        for count, (tag, result) in enumerate(_DictReader(self.path).entries(self.output_layer), start=1):
            if isinstance(result, str):
                text = result
            else:
                score, text = _best_of(result, tag, scan)
                scores.append(score)
            if len(scores) not in (0, count):
                raise self._error(tag, "the file mixes plain texts with n-best lists; use one form for all entries")
            if mark and mark in text:
                problem = f"the text holds {mark!r}, so it is split into subwords already, and is now split again"
                remedy = "pass the file of the vocabulary's tokens as vocab, or join the subwords first"
                warnings.warn(str(self._error(tag, f"{problem}; {remedy}")), DataWarning, stacklevel=2)
                mark = None  # One warning is enough.
            if not text.isprintable() and re.search("[\0\ud800-\udfff]", text):
                raise self._error(tag, "the text holds a NUL or half a surrogate pair; correct it")
            file.write(text.replace("\n", " ").replace("\r", " ").encode() + b"\n")
            yield tag

    def _subword_mark(self) -> str | None:
        """Return what marks a text that the RETURNN vocabulary has split before."""
        if isinstance(self.vocab, Mapping) and "bpe_file" in self.vocab:
            return "@@ "
        if isinstance(self.vocab, Mapping) and self.vocab.get("class") == "SentencePieces":
            return "\u2581"
        return None

    def _error(self, tag: str, problem: str) -> DataError:
        return DataError(f"{path_of(self.path)}, sequence {tag!r}: {problem}")


def _best_of(hypotheses: list[tuple[float, str]], tag: str, scan: Scan) -> tuple[float, str]:
    """Choose as i6_core's SearchTakeBestJob does, where the later text in the alphabet wins a tie; but never a NaN."""
    scored = [hypothesis for hypothesis in hypotheses if not math.isnan(hypothesis[0])]
    if len(scored) < len(hypotheses):
        scan.notes["hypotheses that were skipped since their score is NaN"] += len(hypotheses) - len(scored)
    if not scored:
        scan.excluded[tag] = "no hypothesis with a score"
    return max(scored, default=(0.0, ""))


# The grammar. Each pattern starts with the spaces and comments before it.
_GAP = r"\s*(?:#[^\n]*\n\s*)*"
_STRING = r"""u?(?:'[^'\\\n]*(?:\\.[^'\\\n]*)*'|"[^"\\\n]*(?:\\.[^"\\\n]*)*")"""
_STRINGS = rf"{_STRING}(?:\s*{_STRING})*"
# pprint writes a long text as several strings in brackets. With numpy 2, repr writes np.str_('a') and np.float32(-1.5),
# and RETURNN writes float('-inf').
_TEXT = rf"{_GAP}(?P<bracket>(?:np\.str_)?\(\s*)?(?P<text>{_STRINGS})(?(bracket)\s*\))"
_NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf(?:inity)?))"
_SCORE = rf"""{_GAP}(?P<call>(?:np\.|numpy\.)?float[0-9]*\(['"]?)?(?P<score>{_NUMBER})(?(call)['"]?\))"""


def _next_item(closing: str) -> str:
    """Return the pattern for what follows an item: a comma, or else a closing bracket, which is left unread."""
    return rf"{_GAP}(?:,|(?={closing}))"


_DICT_START, _DICT_END = re.compile(_GAP + r"\{"), re.compile(_GAP + r"\}")
_LIST_START, _LIST_END = re.compile(_GAP + r"\["), re.compile(_GAP + r"\]")
_KEY, _TEXT_VALUE = re.compile(rf"{_TEXT}{_GAP}:"), re.compile(_TEXT)
_HYPOTHESIS = re.compile(rf"{_GAP}[(\[]{_SCORE}{_GAP},{_TEXT}{_GAP}(?:,{_GAP})?[)\]]" + _next_item(r"\]"))
_AFTER_VALUE = re.compile(_next_item(r"\}"))
_SPACE, _FILE_END = re.compile(_GAP), re.compile(_GAP + r"(?:#[^\n]*)?\Z")
_ONE_STRING = re.compile(_STRING)


class _DictReader:
    """
    Parses the dict piece by piece, however its lines are laid out.

    ``ast.literal_eval`` would hold a tree of the whole file in memory, and refuses ``nan``. The buffer always
    holds at least :data:`MAX_TEXT_LENGTH` characters after the position, so no pattern can run into its end.
    """

    def __init__(self, path: AnyPath) -> None:
        self._path = path_of(path)
        self._pieces: Iterator[str] | None = text_pieces(path)
        self._buffer = ""
        self._position = 0
        self._lines_before_buffer = 0
        self._tag: str | None = None

    def entries(self, output_layer: str | None) -> Iterator[tuple[str, _Result]]:
        """Yield each tag with its result."""
        self._expect(_DICT_START, "a dict from tag to text, as RETURNN writes it in the output format 'py'")
        for tag in self._keys():
            self._tag = tag
            if self._take(_DICT_START):
                yield tag, self._choose({layer: self._result() for layer in self._keys()}, output_layer)
            elif output_layer is None:
                yield tag, self._result()
            else:
                raise self._error(f"there are no output layers to take {output_layer!r} from; leave out output_layer")
        self._expect(_FILE_END, "the end of the file after the dict")

    def _keys(self) -> Iterator[str]:
        """Yield each key of a dict whose brace is read. The caller reads its value."""
        while True:
            key = self._take(_KEY)
            if key is None:
                self._expect(_DICT_END, "a quoted name and a colon, or the dict's closing brace")
                return
            yield self._text_of(key)
            self._expect(_AFTER_VALUE, "a comma")

    def _result(self) -> _Result:
        if text := self._take(_TEXT_VALUE):
            return self._text_of(text)
        self._expect(_LIST_START, "a quoted text, or a list of (score, text)")
        hypotheses = []
        while match := self._take(_HYPOTHESIS):
            hypotheses.append((float(match["score"]), self._text_of(match)))
        self._expect(_LIST_END, "a pair of score and quoted text, or the list's closing bracket")
        return hypotheses

    def _choose(self, layers: dict[str, _Result], name: str | None) -> _Result:
        if name is None and len(layers) == 1:
            (name,) = layers
        if name not in layers:
            raise self._error(f"the output layers are {list(layers)}; set the option output_layer to one of them")
        return layers[name]

    def _text_of(self, match: re.Match[str]) -> str:
        literal = match["text"]
        if len(literal) > MAX_TEXT_LENGTH:
            raise self._error(_TOO_LONG)
        # Nearly every text is one string without an escape, and then only loses its quotes.
        if literal[0] != "u" and "\\" not in literal and literal.count(literal[0]) == 2 and literal[-1] == literal[0]:
            return literal[1:-1]
        try:
            return "".join(map(_unquote, _ONE_STRING.findall(literal)))
        except (SyntaxError, ValueError) as error:
            raise self._error(f"the string {literal[:80]!r} has a bad escape ({error}); correct it") from None

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Read past a pattern if it comes next."""
        if self._pieces is not None and len(self._buffer) - self._position <= MAX_TEXT_LENGTH:
            self._refill(self._pieces)
        match = pattern.match(self._buffer, self._position)
        if match:
            self._position = match.end()
        return match

    def _expect(self, pattern: re.Pattern[str], what: str) -> None:
        if self._take(pattern):
            return
        self._take(_SPACE)
        rest = self._buffer[self._position :]
        found = rest.partition("\n")[0]
        if self._pieces is None and "}" not in rest and pattern not in (_DICT_START, _FILE_END):
            raise self._error("the file ends before its dict does, so it is cut short; let its search finish")
        if len(found) >= MAX_TEXT_LENGTH and found.count(found[0]) == 1:
            raise self._error(_TOO_LONG)
        raise self._error(f"expected {what}, but found {found[:60]!r}; only plain literals are read")

    def _refill(self, pieces: Iterator[str]) -> None:
        self._lines_before_buffer += self._buffer.count("\n", 0, self._position)
        self._buffer, self._position = self._buffer[self._position :], 0
        for piece in pieces:
            self._buffer += piece
            if len(self._buffer) > 2 * MAX_TEXT_LENGTH:
                return
        self._pieces = None

    def _error(self, problem: str) -> DataError:
        line = self._lines_before_buffer + self._buffer.count("\n", 0, self._position) + 1
        near = "" if self._tag is None else f", at or after sequence {self._tag!r}"
        return DataError(f"{self._path}, line {line}{near}: {problem}")


def _unquote(literal: str) -> str:
    """Return the value of one string literal. JSON comes first, since Python misreads its ``\\/`` and surrogates."""
    with contextlib.suppress(ValueError):
        return str(json.loads(literal))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of unknown escapes such as "\ ", and keeps them as they are.
        return str(ast.literal_eval(literal))
