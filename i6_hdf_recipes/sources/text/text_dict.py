"""Parses a dict from tag to text or n-best list, in Python or JSON, without evaluating it."""

from __future__ import annotations

import ast
import contextlib
import json
import re
import warnings
from typing import Iterator, List, Tuple, Union

from ...errors import DataError
from ...support.files import AnyPath, path_of, text_pieces

MAX_TEXT_LENGTH = 2**20
"""The limit on one hypothesis, in characters as the file writes it."""
_TOO_LONG = f"a text has more than {MAX_TEXT_LENGTH} characters; is it the right file?"
_ONLY_LITERALS = "only plain literals are read"
_Result = Union[str, List[Tuple[float, str]]]
"""What the file has for one tag: a text, or an n-best list of score and text."""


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
# A value that is skipped consists of brackets and of these pieces. A bracket in a string or a comment does not count.
# Outside all brackets a comma ends the value, so there it is put in at the %s, among the characters that end a piece.
_SKIPPED_PIECE = rf"""{_STRING}|#[^\n]*\n|[^'"#()\[\]{{}}%s]+"""
_OUTSIDE_BRACKETS, _INSIDE_BRACKETS = re.compile(_SKIPPED_PIECE % ","), re.compile(_SKIPPED_PIECE % "")
_OPENING = re.compile(r"[(\[{]")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


class TextDictReader:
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
        """Yield each tag with its result. If that is a dict by layer, ``output_layer`` or the only one is taken."""
        self._expect(_DICT_START, "a dict from tag to text, as RETURNN writes it in the output format 'py'")
        for tag in self._keys():
            self._tag = tag
            if self._take(_DICT_START):
                yield tag, self._result_of_layer(output_layer)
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

    def _result(self, remedy: str = _ONLY_LITERALS) -> _Result:
        if text := self._take(_TEXT_VALUE):
            return self._text_of(text)
        self._expect(_LIST_START, "a quoted text, or a list of (score, text)", remedy)
        hypotheses = []
        while match := self._take(_HYPOTHESIS):
            hypotheses.append((float(match["score"]), self._text_of(match)))
        self._expect(_LIST_END, "a pair of score and quoted text, or the list's closing bracket", remedy)
        return hypotheses

    def _result_of_layer(self, name: str | None) -> _Result:
        """Read a dict by layer whose brace is read. Without a name, it must have only one layer."""
        layers: list[str] = []
        result = None
        for layer in self._keys():
            if layer == name or (name is None and not layers):
                result = self._result(f"set the option output_layer to a layer that holds text, unlike {layer!r}")
            else:
                self._skip_value()
            layers.append(layer)
        if result is None or (name is None and len(layers) > 1):
            raise self._error(f"the output layers are {layers}; set the option output_layer to one of them")
        return result

    def _skip_value(self) -> None:
        """Read past a value of any kind, such as an array. Only its quotes and brackets must be in order."""
        awaited: list[str] = []
        while True:
            if self._take(_INSIDE_BRACKETS if awaited else _OUTSIDE_BRACKETS):
                continue
            if opening := self._take(_OPENING):
                awaited.append(_CLOSING[opening[0]])
            elif awaited:
                closing = awaited.pop()
                self._expect(re.compile(re.escape(closing)), f"the closing {closing!r}")
            else:
                return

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

    def _expect(self, pattern: re.Pattern[str], what: str, remedy: str = _ONLY_LITERALS) -> None:
        if self._take(pattern):
            return
        self._take(_SPACE)
        rest = self._buffer[self._position :]
        found = rest.partition("\n")[0]
        if self._pieces is None and "}" not in rest and pattern not in (_DICT_START, _FILE_END):
            raise self._error("the file ends before its dict does, so it is cut short; let its search finish")
        if len(found) >= MAX_TEXT_LENGTH and found.count(found[0]) == 1:
            raise self._error(_TOO_LONG)
        raise self._error(f"expected {what}, but found {found[:60]!r}; {remedy}")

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
