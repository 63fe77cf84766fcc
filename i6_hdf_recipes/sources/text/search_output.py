"""RETURNN's search outputs and i6_core's text dicts, as pseudo labels."""

from __future__ import annotations

import math
import os
import re
from typing import IO, Any, Iterator, Mapping

import numpy as np
from numpy.typing import DTypeLike

from ...errors import DataError
from ...streams import ScalarStream
from ...streams.block import Block
from ...support.files import AnyPath, codec_name, path_of, with_encoding
from ..base import Source
from ..index import Scan, current_scan
from ..locations import Locations
from .blocks import parsed_blocks
from .line_file import LineFile
from .numbers import NumberParser
from .parsers import LineParser, SubwordParser, TokenParser
from .subwords import ReturnnVocabulary
from .text_dict import TextDictReader
from .vocabulary import read_vocabulary

_LARGEST_SCORE = float(np.finfo(np.float32).max)
_OVERFLOW = 2.0**128 - 2.0**103
"""From here on, float32 rounds a value to infinity."""


class SearchOutputSource(Source):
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
        return [self.name] if self.score_name is None else None  # Only the file can tell whether it has scores.

    def tags(self) -> Locations:
        scan = current_scan()
        origin = path_of(scan.declare(self.path))
        parsers = [self._parser(scan)]
        # The best text and its score become lines of two files in the work folder, and that line is the location.
        paths = [os.path.join(scan.workdir, name) for name in ("texts", "scores")]
        with open(paths[0], "w", encoding="utf-8") as texts, open(paths[1], "w") as scores:
            tags = list(self._copy_best(scan, texts, scores))
        if self.score_name is not None and os.path.getsize(paths[1]):
            parsers.append(NumberParser(ScalarStream(self.score_name, "float32"), 1))
        columns = [(LineFile([path], path), parser) for path, parser in zip(paths, parsers)]
        streams = [parser.streams[0] for parser in parsers]
        return Locations(zip(tags, range(len(tags))), origin=origin, streams=streams, shared=columns)

    def read(self, tags: Locations) -> Iterator[Block]:
        numbers = np.array(list(tags.values()), np.int64)
        return parsed_blocks(numbers, tags.shared, "hypotheses", lambda _, row: self._place(list(tags)[row]))

    def _parser(self, scan: Scan) -> LineParser:
        if isinstance(self.vocab, Mapping):
            return SubwordParser(self.name, ReturnnVocabulary(self.vocab, scan, encoding=self.encoding), self.dtype)
        vocab = read_vocabulary(with_encoding(scan.declare(self.vocab), self.encoding))
        return TokenParser(self.name, vocab, self.unknown, self.dtype)

    def _copy_best(self, scan: Scan, texts: IO[str], scores: IO[str]) -> Iterator[str]:
        """Yield each tag, and write its best text and its score, if it has one."""
        first_type = None
        for tag, result in TextDictReader(self.path).entries(self.output_layer):
            first_type = first_type or type(result)
            if type(result) is not first_type:
                raise DataError(f"{self._place(tag)}: the file mixes plain texts with n-best lists; use one form")
            if isinstance(result, str):
                text = result
            else:
                score, text = _best_of(result, tag, scan)
                # A search may write -1e308 for "impossible".
                if _OVERFLOW <= abs(score) < math.inf and self.score_name is not None:
                    scan.notes[f"stream {self.score_name!r}: scores clipped to the range of float32"] += 1
                    score = math.copysign(_LARGEST_SCORE, score)
                scores.write(f"{score!r}\n")
            if not text.isprintable() and re.search("[\0\ud800-\udfff]", text):
                raise DataError(f"{self._place(tag)}: the text holds a NUL or half a surrogate pair; correct it")
            texts.write(text.replace("\n", " ").replace("\r", " ") + "\n")
            yield tag

    def _place(self, tag: str) -> str:
        return f"{path_of(self.path)}, sequence {tag!r}"


def _best_of(hypotheses: list[tuple[float, str]], tag: str, scan: Scan) -> tuple[float, str]:
    """Choose as i6_core's SearchTakeBestJob does, where the later text in the alphabet wins a tie; but never a NaN."""
    scored = [hypothesis for hypothesis in hypotheses if not math.isnan(hypothesis[0])]
    if len(scored) < len(hypotheses):
        scan.notes["hypotheses that were skipped since their score is NaN"] += len(hypotheses) - len(scored)
    if not scored:
        scan.excluded[tag] = "no hypothesis with a score"
    return max(scored, default=(0.0, ""))
