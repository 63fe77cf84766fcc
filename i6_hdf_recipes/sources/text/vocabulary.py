"""Vocabulary files, read without ``eval``."""

from __future__ import annotations

__all__ = ["Vocabulary", "load_returnn_vocabulary", "read_vocabulary"]

import ast
import itertools
import json
import os
import pickletools
import re
import tempfile
import warnings
from typing import Any, Iterator, Mapping, NamedTuple

from ...errors import DataError, require
from ...support.atomic import write_text
from ...support.files import AnyPath, path_of, read_bytes, read_lines, read_text
from ...support.hashing import resolved

MAX_CLASSES = 2**25
_DICT = re.compile(r"""\s*(#[^\n]*\n\s*)*\{\s*(#[^\n]*\n\s*)*(u?'(\\.|[^'\\\n])*'|u?"(\\.|[^"\\\n])*")\s*:""")
_LIST = re.compile(r"""\s*\[\s*"(\\.|[^"\\\n])*"\s*[,\]]""")
_PICKLE_STRUCTURE = re.compile("PROTO|FRAME|MARK|(EMPTY_)?DICT|SETITEMS?|MEMOIZE|.*PUT|STOP")


class Vocabulary(NamedTuple):
    path: str
    ids: dict[str, int]

    def labels(self) -> list[str]:
        """A name for each class: the first token with its id, or "" for an id that none has."""
        labels = [""] * (max(self.ids.values()) + 1)
        for token, number in reversed(self.ids.items()):
            labels[number] = token
        return labels

    def unknown_id(self, unknown: str | None) -> int:
        """The id of the token that stands for unknown ones, or -1 if there is to be none."""
        if unknown is not None and unknown not in self.ids:
            raise DataError(f"the unknown label {unknown!r} is not in {self.path}; add it or name another")
        return -1 if unknown is None else self.ids[unknown]

    def missing(self, token: str) -> str:
        return f"the token {token!r} is not in {self.path}; add it, or name an unknown label with the option unknown"


def read_vocabulary(path: AnyPath) -> Vocabulary:
    """Read a JSON, Python or pickled dict from token to id, a JSON list, or a file with one token per line."""
    name = path_of(path)
    ids: dict[str, int] = {}
    for token, number in _entries(path):
        if not isinstance(token, str) or type(number) is not int or not 0 <= number < MAX_CLASSES:
            raise DataError(f"{name}: {token!r} has the id {number!r}; map strings to integers in 0..{MAX_CLASSES - 1}")
        if ids.setdefault(token, number) != number:
            raise DataError(f"{name}: the token {token!r} is listed twice; remove one")
    if not ids:
        raise DataError(f"the vocabulary {name} is empty; add tokens to it")
    return Vocabulary(name, ids)


def load_returnn_vocabulary(options: Mapping[str, Any]) -> Any:
    """One of RETURNN's vocabularies. It gets clean copies of the text files, which it would ``eval`` or misread."""
    module = require("returnn.datasets.util.vocabulary", "returnn")
    options = resolved(options)
    if options.get("class") == "SentencePieces":
        require("sentencepiece", "returnn")
    with tempfile.TemporaryDirectory() as folder:
        safe = dict(options)
        if options.get("vocab_file"):
            safe["vocab_file"] = os.path.join(folder, "vocab")
            write_text(safe["vocab_file"], [ascii(read_vocabulary(options["vocab_file"]).ids)])
        if options.get("bpe_file"):
            safe["bpe_file"] = os.path.join(folder, "codes")
            write_text(safe["bpe_file"], _bpe_codes(options["bpe_file"]))
        try:
            return module.Vocabulary.create_vocab(**safe)
        except (AssertionError, KeyError, TypeError, ValueError, RuntimeError, OSError) as error:
            raise DataError(f"RETURNN cannot make the vocabulary {options}: {error!r}; check these options") from error


def _bpe_codes(path: str) -> Iterator[str]:
    lines = list(read_lines(path))
    if not lines:
        raise DataError(f"the BPE file {path} is empty; learn the codes again")
    for number, line in lines:
        if len(line.split()) != 2:
            raise DataError(
                f"{path}, line {number}: expected two symbols to merge, not {line[:80]!r}; pass subword-nmt's codes"
            )
        yield line + "\n"


def _entries(path: AnyPath) -> list[tuple[Any, Any]]:
    name = path_of(path)
    if re.search(r"\.(pkl|pickle)(\.gz)?$", name):
        return _pickled(name)
    text = read_text(path)
    if re.fullmatch(r"\s*(\{\s*\}|\[\s*\])?\s*", text):
        return []
    is_literal = _DICT.match(text) or _LIST.match(text) or re.search(r"\.(json|py)(\.gz)?$", name)
    return _literal(text, name) if is_literal else _lines(text, name)


def _pickled(name: str) -> list[tuple[Any, Any]]:
    """Lists the strings and numbers in a pickle, without running it."""
    data = bytes(read_bytes(name))
    values = []
    try:
        for operation, value, _ in pickletools.genops(data):
            if re.search("UNICODE|INT", operation.name):
                values.append(value)
            elif not _PICKLE_STRUCTURE.fullmatch(operation.name):
                raise ValueError(f"it has the operation {operation.name}")
    except ValueError as error:
        raise DataError(
            f"{name} is not a pickled plain dict from str to int ({error}); save the vocabulary as JSON"
        ) from error
    return list(itertools.zip_longest(values[::2], values[1::2]))


class _Pairs(list):
    """The items of a JSON object, in which a key may repeat."""


def _literal(text: str, name: str) -> list[tuple[Any, Any]]:
    try:
        try:
            value = json.loads(text, object_pairs_hook=_Pairs)
        except ValueError:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about escapes such as "\ "
                node = ast.parse(text.strip(), mode="eval").body
            if isinstance(node, ast.Dict):
                return [(ast.literal_eval(k or node), ast.literal_eval(v)) for k, v in zip(node.keys, node.values)]
            value = ast.literal_eval(node)
        if not isinstance(value, list):
            raise ValueError(f"it holds a {type(value).__name__}")
        return value if isinstance(value, _Pairs) else [(token, number) for number, token in enumerate(value)]
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError) as error:
        raise DataError(
            f"{name} is neither JSON nor a Python dict of plain literals ({error}); write it as {{'token': 0, ...}}"
        ) from error


def _lines(text: str, name: str) -> list[tuple[str, int]]:
    tokens = []
    for number, line in enumerate(text.split("\n"), start=1):
        token = line.strip(" \t")
        if " " in token or "\t" in token:
            raise DataError(
                f"{name}, line {number}: {token[:80]!r} is more than one token; remove counts and ids, or use a dict"
            )
        if token:
            tokens.append(token)
    return [(token, number) for number, token in enumerate(tokens)]
