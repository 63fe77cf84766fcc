"""Reads the rows of a CTM file that hold a word."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import Callable, Collection, Iterator, NamedTuple

from ...errors import DataError
from ...support.files import AnyPath, filled_lines, path_of, text_pieces

# As in ";; corpus/recording/1 (0.5-2.25)". In an n-best file, the rank or "[1..9]-best" follows.
_TIME = r"-?(?:inf|[0-9.]+(?:e[-+][0-9]+)?)"
_SEGMENT_COMMENT = re.compile(rf";;[ \t]*([^ \t].*?)[ \t]\({_TIME}-{_TIME}\)(?:[ \t]+([^ \t]+-best))?")
_PLACEHOLDERS = ("<empty-sequence>", "!NULL")
"""What i6_core and RASR write where there is no word."""
_MARKS = ("<ALT_BEGIN>", "<ALT>", "<ALT_END>")

_NUMBER = r"[-+]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?"
# A whole number above 1 is no plain confidence, and neither is a number before another: think of ROUTE 66 or WEB 2.0.
_CONFIDENCE = rf"(?![2-9](?: |$)|[0-9]{{2,}}(?: |$)){_NUMBER}(?! {_NUMBER}(?: |$))"
# But more scores may follow a fraction up to 1, or a number with RASR's four decimals.
_FIRST_SCORE = r"0\.[0-9]+|1\.0+|-[0-9.]+|[0-9]+\.[0-9]{4}"
_OTHER_COLUMNS = re.compile(
    rf"$|(?:{_CONFIDENCE}|{_FIRST_SCORE}|-?nan|-?inf|NA|<NA>|[0-9]+-best|(?:non-)?lex|sub-lex-\w+|fp|;;\S*)(?: |$)"
)
"""What the columns after a word start with: nothing, a score, a rank, one of RASR's word types, or a comment."""
_PHONE = re.compile(rf"(?:(?:{_NUMBER}|-?nan|-?inf|NA) )*phone(?: (?!{_NUMBER}(?: |$))|$)")
_DOUBTFUL_END = "rows in which the word's end is in doubt, and the longest word of the vocabulary was taken"


class Row(NamedTuple):
    """A word, with its times in seconds."""

    recording: str
    channel: str
    start: float
    end: float
    word: str
    comment: str | None
    """The tag in the segment's comment above it."""


class CtmRows:
    """Iterating gives the words of the best hypothesis, and of the first of any alternatives."""

    def __init__(
        self, path: AnyPath, words: Collection[str], is_tag: Callable[[str], bool], notes: Counter[str]
    ) -> None:
        """``words`` are those of the vocabulary, and ``is_tag`` tells a segment's comment from a free one."""
        self._path = path
        self._words = words
        self._max_parts = 1 + max(word.count(" ") for word in words)
        self._is_tag = is_tag
        self._notes = notes
        self._line_number = 0
        self._comment: str | None = None
        self._is_first: list[bool] = []
        """For each open ``<ALT_BEGIN>``, whether its first alternative is being read."""
        self._last = Row("", "", 0.0, 0.0, "", None)
        self._has_plain_row = False
        self._odd_row: DataError | None = None
        self.commented: set[str] = set()
        """The tags in all comments."""
        self.recordings: set[str] = set()
        """The first column of all rows, with or without a word."""

    def __iter__(self) -> Iterator[Row]:
        for number, line in filled_lines(text_pieces(self._path), self._path):
            self._line_number = number
            if line.startswith(";"):
                self._read_comment(line)
            # Only spaces and tabs part the columns: a no-break space belongs to its word.
            elif row := self._row_of([text for text in line.replace("\t", " ").split(" ") if text]):
                yield row
        if self._is_first:
            raise self.error("the file ends after an <ALT_BEGIN> without its <ALT_END>; add that row")
        # Unknown text after a word is a column, such as the speaker, only if all rows have it.
        if self._odd_row and self._has_plain_row:
            raise self._odd_row

    def error(self, problem: str) -> DataError:
        return DataError(f"{path_of(self._path)}, line {self._line_number}: {problem}")

    def _read_comment(self, line: str) -> None:
        if line.startswith(";; <name>"):  # The header starts the file, and each part of a merged one.
            self._comment = None
        elif (match := _SEGMENT_COMMENT.fullmatch(line)) and self._is_tag(tag := match[1].rstrip(" \t")):
            self._comment = tag
            if match[2] in (None, "1-best"):
                if tag in self.commented:
                    raise self.error(f"the segment {tag!r} starts a second time; keep one of its results")
                self.commented.add(tag)

    def _row_of(self, fields: list[str]) -> Row | None:
        if len(fields) < 5:
            found = " ".join(fields)[:80]
            raise self.error(f"expected recording, channel, start, duration and word, not {found!r}; correct the line")
        self.recordings.add(fields[0])
        if fields[4].upper() in _MARKS:
            self._read_mark(fields[4].upper())
            return None
        columns = fields[4:]
        sizes = [n for n in range(1, min(len(columns), self._max_parts) + 1) if " ".join(columns[:n]) in self._words]
        # RASR writes a lemma such as NEW YORK with its space, so the word is the longest one that the vocabulary has.
        size = max(sizes, default=1)
        if skipped := self._kind_to_skip(columns, size):
            self._notes[skipped] += 1
            return None
        start, duration = self._seconds(fields[2]), self._seconds(fields[3])
        if duration < 0:
            raise self.error(f"the duration {fields[3]} is negative; correct it")
        row = Row(fields[0], fields[1], start, start + duration, " ".join(columns[:size]), self._comment)
        # RASR gives this type to words too, but only the parts of a word lie within the row before them.
        if _is_within(row, self._last) and any(column.startswith("sub-lex-") for column in columns[size:]):
            self._notes["rows with the parts of a word, which were skipped"] += 1
            return None
        if sizes:
            self._check_end(columns, sizes)
        self._last = row
        return row

    def _read_mark(self, mark: str) -> None:
        if mark == "<ALT_BEGIN>":
            self._is_first.append(True)
        elif not self._is_first:
            raise self.error(f"{mark} has no <ALT_BEGIN> above it; if the file was sorted, pass it unsorted")
        elif mark == "<ALT>":
            self._is_first[-1] = False
        else:
            self._is_first.pop()

    def _kind_to_skip(self, columns: list[str], size: int) -> str | None:
        """Return the report's words for a row that gives no word. ``size`` is how many columns its word would take."""
        if not all(self._is_first):
            return "rows of alternatives other than the first, which were skipped"
        if len(columns) > 1 and columns[-1].endswith("-best") and re.fullmatch("(?!1-)[0-9]+-best", columns[-1]):
            return "rows of hypotheses other than the best, which were skipped"
        if columns[0] in _PLACEHOLDERS or (self._is_first and columns[0] == "@"):  # NIST's empty alternative
            return f"rows with {columns[0]}, which stands for no word"
        if "phone" in columns and _PHONE.match(" ".join(columns[size:])):
            return "rows of the type phone, which were skipped"
        return None

    def _check_end(self, columns: list[str], sizes: list[int]) -> None:
        """The end is certain if the longest known word, and no shorter one, leaves what looks like other columns."""
        plausible = [size for size in sizes if _OTHER_COLUMNS.match(" ".join(columns[size : size + 2]))]
        if plausible != sizes[-1:]:
            self._notes[_DOUBTFUL_END] += 1
        if sizes[-1] in plausible:
            self._has_plain_row = True
        elif self._odd_row is None:
            self._odd_row = self.error(
                f"in {' '.join(columns)!r:.80}, {columns[sizes[-1]]!r:.80} may be a part of the word, since other rows "
                "have no such column; add the whole word to the vocabulary, or join its parts, or remove the column"
            )

    def _seconds(self, text: str) -> float:
        try:
            seconds = float(text.replace("_", "?"))  # Python would read 1_0 as 10.
        except ValueError:
            seconds = math.nan
        if not abs(seconds) < 1e39:  # RASR's "no end" is just below that.
            raise self.error(f"{text[:80]!r} is not a time; write seconds like 12.34")
        return seconds


def _is_within(row: Row, other: Row) -> bool:
    middle = (row.start + row.end) / 2
    return other.start <= middle < other.end and row[:2] == other[:2] and row.comment == other.comment
