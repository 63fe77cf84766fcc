"""Vocabulary files, which give each token an id. None can run code."""

from __future__ import annotations

import ast
import io
import json
import pickle
import re
import warnings
from collections import OrderedDict
from typing import Any, Iterable, NamedTuple

from ...errors import DataError, accents_hint
from ...support.files import AnyPath, decode, held_in_memory, open_input, path_of, read_bytes, read_text

MAX_UNUSED_IDS = 2**20
"""Each id without a token still costs a class with a name."""

_PICKLED_DICT = re.compile(rb"\x80[\x02-\x05][}c\x95]|\}q[\x00\x01]|\(dp\d\n|ccollections\nOrderedDict\n")
# A list of tokens may start with "{" or "[" too. So a dict is known by its first key and colon, after any comments,
# and a JSON list by its first string.
_DICT = re.compile(r"""\s*(#[^\n]*\n\s*)*\{\s*(#[^\n]*\n\s*)*(u?'(\\.|[^'\\\n])*'|u?"(\\.|[^"\\\n])*")\s*:""")
_LIST = re.compile(r"""\s*\[\s*"(\\.|[^"\\\n])*"\s*[,\]]""")
_TOKEN_AND_NUMBER = re.compile(r"[ \t]*([^ \t]+)[ \t]+([0-9]{1,18})[ \t]*")
_SPACE_AND_NUMBER = re.compile(r" [ \t]?([0-9]{1,18})[ \t]*")
_PIECE_AND_SCORE = re.compile(r"([^\t]+)\t(0|0\.0+|-[0-9][0-9.e+-]*|-inf)[ \t]*")
_SPECIAL_TOKEN = re.compile(r"<.+>|\[.+\]")
_ENOUGH_TO_TELL = 10
"""Among this many counts, some are equal or one is large."""


class Vocabulary(NamedTuple):
    path: str
    ids: dict[str, int]
    """Several tokens may share an id, and an id may have no token."""

    def labels(self) -> list[str]:
        """Return a name for each class: the first token with its id, or "" for an id that none has."""
        labels = [""] * (max(self.ids.values()) + 1)
        for token, number in reversed(self.ids.items()):
            labels[number] = token
        return labels

    def id_of(self, token: str, role: str) -> int:
        """Return the id of a token that an option names. ``role`` is its name in a message, such as "the end label"."""
        if token not in self.ids:
            hint = accents_hint(str(token), self.ids)
            raise DataError(f"{role} {token!r} is not in {self.path}{hint}; add it or name another")
        return self.ids[token]

    def unknown_id(self, unknown: str | None) -> int:
        """Return the id that tokens outside the vocabulary get, or -1 if they are an error."""
        return -1 if unknown is None else self.id_of(unknown, "the unknown label")

    def missing(self, token: str) -> str:
        """Return the message for a token outside the vocabulary."""
        return (
            f"the token {token!r} is not in {self.path}{accents_hint(token, self.ids)}; add it, or name an unknown "
            "label with the option unknown"
        )


def read_vocabulary(path: AnyPath) -> Vocabulary:
    with held_in_memory(path):
        return _checked(_entries(path), path_of(path))


def _checked(entries: list[tuple[Any, Any]], name: str) -> Vocabulary:
    ids: dict[str, int] = {}
    for token, number in entries:
        if not isinstance(token, str) or type(number) is not int or number < 0:
            raise DataError(f"{name}: {token!r:.80} has the id {number!r:.80}; map strings to integers from 0 on")
        if ids.setdefault(token, number) != number:
            raise DataError(f"{name}: the token {token!r} is listed twice; remove one")
    if not ids:
        raise DataError(f"the vocabulary {name} is empty; add tokens to it")
    last = max(ids, key=ids.__getitem__)
    if ids[last] - len(ids) >= MAX_UNUSED_IDS:
        raise DataError(
            f"{name}: {last!r:.80} has the id {ids[last]}, which leaves over {MAX_UNUSED_IDS} ids without a token; "
            "number the tokens from 0"
        )
    return Vocabulary(name, ids)


def _entries(path: AnyPath) -> list[tuple[Any, Any]]:
    name = path_of(path)
    with open_input(path) as file:
        if _PICKLED_DICT.match(file.read(32)) or re.search(r"\.(pkl|pickle)(\.gz)?$", name):
            return _pickled_entries(path)
    text = read_text(path)
    if "".join(text.split(None, 2)) in ("", "{}", "[]"):
        return []
    if _DICT.match(text) or _LIST.match(text) or re.search(r"\.(json|py)(\.gz)?$", name):
        return _literal_entries(text, name)
    return _line_entries(text, name)


class _DictUnpickler(pickle._Unpickler):  # The one in C takes gigabytes when a damaged byte names a far memo slot.
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) != ("collections", "OrderedDict"):
            raise pickle.UnpicklingError(f"it needs {module}.{name}")
        return OrderedDict


def _pickled_entries(path: AnyPath) -> list[tuple[Any, Any]]:
    """Return the items of a ``dict`` or ``OrderedDict``. Python 2's byte strings have the path's encoding."""
    data = read_bytes(path)
    try:
        items = dict.items(_DictUnpickler(io.BytesIO(data), encoding="bytes").load())
    except Exception as error:  # A damaged pickle raises all kinds.
        raise DataError(
            f"{path_of(path)} is not a pickled plain dict from str to int ({error!r:.200}); save the vocabulary as JSON"
        ) from error
    return [(decode(token, path) if isinstance(token, bytes) else token, number) for token, number in items]


class _Pairs(list):
    """The items of a JSON object, in which a key may repeat."""


def _literal_entries(text: str, name: str) -> list[tuple[Any, Any]]:
    try:
        try:
            value = json.loads(text, object_pairs_hook=_Pairs)
        except ValueError:
            value = _python_literal(text)
        if not isinstance(value, list):
            raise ValueError(f"it holds a {type(value).__name__}")
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise DataError(
            f"{name} is neither JSON nor a Python dict of plain literals ({error}); write it as {{'token': 0, ...}}"
        ) from error
    if isinstance(value, _Pairs):
        return value
    return [(token, number) for number, token in enumerate(value)]


def _python_literal(text: str) -> Any:
    """Work like ``ast.literal_eval``, but give a dict as its pairs, so that a repeated key is noticed."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python warns of unknown escapes such as "\ ", and keeps them as they are.
        node = ast.parse(text.strip(), mode="eval").body
    if not isinstance(node, ast.Dict):
        return ast.literal_eval(node)
    pairs = _Pairs()
    for key, value in zip(node.keys, node.values):
        if key is None:
            raise ValueError("it unpacks another dict with **")
        pairs.append((ast.literal_eval(key), ast.literal_eval(value)))
    return pairs


def _line_entries(text: str, name: str) -> list[tuple[str, int]]:
    body = text.rstrip(" \t\n")
    lines = body.split("\n")
    tokens = [line if line == " " else line.strip(" \t") for line in lines]  # One space is the token for a space.
    if any(token != " " and (" " in token or "\t" in token) for token in tokens):
        filled = {number: line for number, line in enumerate(lines, start=1) if line.strip(" \t")}
        if not _are_scored_pieces(filled.values()):
            return _tokens_with_ids(filled, name)
        tokens = [line.partition("\t")[0] if line.strip(" \t") else "" for line in lines]
    elif text[len(body) :].split("\n")[1:2] == [" "] and " " not in tokens and _are_characters(tokens):
        tokens.append(" ")  # At the end of any other list, a space is only left over.
    if "" in tokens:
        raise DataError(
            f"{name}, line {tokens.index('') + 1} is empty, and programs disagree on the ids of the tokens below it; "
            "remove the line, put a token into it, or use a dict"
        )
    return [(token, number) for number, token in enumerate(tokens)]


def _are_characters(tokens: list[str]) -> bool:
    return all(len(token) == 1 or _SPECIAL_TOKEN.fullmatch(token) for token in tokens)


def _are_scored_pieces(lines: Iterable[str]) -> bool:
    """Say whether this is SentencePiece's ``.vocab`` file. No id or count is negative or has a decimal point."""
    scores = {match[2] if match else None for match in map(_PIECE_AND_SCORE.fullmatch, lines)}
    return None not in scores and scores != {"0"}


def _tokens_with_ids(lines: dict[int, str], name: str) -> list[tuple[str, int]]:
    """Read lines such as ``rain 2``, as Kaldi and k2 write them. They are given by their numbers."""
    entries, odd = [], []
    for number, line in lines.items():
        if match := _TOKEN_AND_NUMBER.fullmatch(line):
            entries.append((match[1], int(match[2])))
        elif match := _SPACE_AND_NUMBER.fullmatch(line):  # A list of characters has the space as a token.
            entries.append((" ", int(match[1])))
        else:
            odd.append(number)
    if len(odd) > len(entries):  # This is rather a plain list in which a token holds a space.
        number = next(number for number, line in lines.items() if re.search("[ \t]", line.strip(" \t")))
        raise DataError(
            f"{name}, line {number}: {lines[number][:80]!r} is more than one token; give each line only a token, or "
            "each a token and its id, or use a dict"
        )
    if odd:
        raise DataError(
            f"{name}, line {odd[0]}: {lines[odd[0]][:80]!r} is not a token and its id, unlike most lines; correct it"
        )
    if not _are_ids([number for _, number in entries]):
        first = next(iter(lines))
        raise _may_be_counts(f"{name}, line {first}: {lines[first][:80]!r} is more than one token")
    # Special tokens such as <bos> and <eos> often share an id. Two words with one number rather have the same count.
    words: dict[int, str] = {}
    for line_number, (token, number) in zip(lines, entries):
        if not _SPECIAL_TOKEN.fullmatch(token) and words.setdefault(number, token) != token:
            raise _may_be_counts(
                f"{name}, line {line_number}: {token!r:.80} has the same number as {words[number]!r:.80}"
            )
    return entries


def _may_be_counts(finding: str) -> DataError:
    return DataError(
        f"{finding}, and the numbers may be counts, not ids. To number the tokens by line, remove the numbers (for "
        "fairseq's ids, also put <s>, <pad>, </s> and <unk> first); if they are ids, use a JSON dict"
    )


def _are_ids(numbers: list[int]) -> bool:
    """
    Tell ids from counts. In doubt they are counts, since those are refused.

    ``0 0 2 1`` are ids. ``2 1 1 0`` are counts, since they fall; so are ``1 2 3``, which lack the 0, and
    ``1 0 1 1 0``, where most are shared, and ``0 3 2 1 1``, which fall to a tie after a special token.
    ``1 2 ... 30`` are ids again: so many counts would not all differ.
    """
    distinct = set(numbers)
    if len(numbers) > 1 and numbers == sorted(numbers, reverse=True):
        return False
    positive = [number for number in numbers if number]
    if 1 < len(set(positive)) < len(positive) and positive == sorted(positive, reverse=True):
        return False
    if distinct == set(range(len(distinct))):
        return 2 * len(distinct) >= len(numbers)
    return len(distinct) == len(numbers) >= _ENOUGH_TO_TELL and max(numbers) < 2 * len(numbers)
