"""RETURNN's search outputs and i6_core's text dicts, as pseudo labels."""

from __future__ import annotations

import array
import math
import os
import re
import warnings
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any, Iterator, Mapping

import numpy as np

from ...errors import DataError, DataWarning
from ...streams import ScalarStream
from ...streams.block import Block
from ...support.arrays import Ragged, split_by_size
from ...support.files import AnyPath, codec_name, path_of, with_encoding
from ...support.tags import pack_tags
from ..base import BlockSource
from ..index import PER_SEQUENCE, Index, Scan
from .line_file import LineFile
from .lines import Lines
from .parsers import LineParser, SubwordParser, TokenParser
from .subwords import ReturnnVocabulary
from .text_dict import TextDictReader
from .vocabulary import read_vocabulary

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_BLOCK_BYTES = 2**18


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
            scores, num_clipped = _as_float32(index.scores[part])
            block.data[index.score_name] = Ragged(scores, np.ones(len(tags), np.int64))
            block.notes[f"stream {index.score_name!r}: scores clipped to the range of float32"] = num_clipped
        return block

    def _parser(self, scan: Scan) -> LineParser:
        if isinstance(self.vocab, Mapping):
            return SubwordParser(self.name, ReturnnVocabulary(self.vocab, scan, encoding=self.encoding), self.dtype)
        vocab = read_vocabulary(with_encoding(scan.declare(self.vocab), self.encoding))
        return TokenParser(self.name, vocab, self.unknown, self.dtype)

    def _copy_best(self, scan: Scan, file: IO[bytes], scores: array.array[float]) -> Iterator[str]:
        """Yield each tag, write its best text as a line of the file, and append the score if it has one."""
        mark = self._subword_mark()
        for count, (tag, result) in enumerate(TextDictReader(self.path).entries(self.output_layer), start=1):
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


def _as_float32(scores: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the scores as float32, and how many were clipped. A search may write -1e308 for "impossible"."""
    with np.errstate(over="ignore"):
        stored = scores.astype(np.float32)
    is_beyond = np.isinf(stored) & np.isfinite(scores)
    stored[is_beyond] = np.copysign(np.finfo(np.float32).max, scores[is_beyond])
    return stored, int(np.count_nonzero(is_beyond))


def _best_of(hypotheses: list[tuple[float, str]], tag: str, scan: Scan) -> tuple[float, str]:
    """Choose as i6_core's SearchTakeBestJob does, where the later text in the alphabet wins a tie; but never a NaN."""
    scored = [hypothesis for hypothesis in hypotheses if not math.isnan(hypothesis[0])]
    if len(scored) < len(hypotheses):
        scan.notes["hypotheses that were skipped since their score is NaN"] += len(hypotheses) - len(scored)
    if not scored:
        scan.excluded[tag] = "no hypothesis with a score"
    return max(scored, default=(0.0, ""))
