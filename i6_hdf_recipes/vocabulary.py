"""Vocabulary files, read without ``eval``."""

from __future__ import annotations

__all__ = ["Vocabulary", "load_returnn_vocabulary", "read_vocabulary"]

import ast
import json
import os
import re
import tempfile
import warnings
from typing import Any, Mapping, NamedTuple

from .errors import DataError, require
from .files import AnyPath, path_of, read_text
from .hashing import resolved

MAX_CLASSES = 2**25
_DICT = re.compile(r"""\s*(#[^\n]*\n\s*)*\{\s*(#[^\n]*\n\s*)*(u?'(\\.|[^'\\\n])*'|u?"(\\.|[^"\\\n])*")\s*:""")
_LIST = re.compile(r"""\s*\[\s*"(\\.|[^"\\\n])*"\s*[,\]]""")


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
    """Read a JSON or Python dict from token to id, a JSON list, or a file with one token per line."""
    name, text = path_of(path), read_text(path)
    if re.fullmatch(r"\s*(\{\s*\}|\[\s*\])?\s*", text):
        raise DataError(f"the vocabulary {name} is empty; add tokens to it")
    is_literal = _DICT.match(text) or _LIST.match(text) or re.search(r"\.(json|py)(\.gz)?$", name)
    ids: dict[str, int] = {}
    for token, number in _literal(text, name) if is_literal else _lines(text, name):
        if not isinstance(token, str) or type(number) is not int or not 0 <= number < MAX_CLASSES:
            raise DataError(f"{name}: {token!r} has the id {number!r}; map strings to integers in 0..{MAX_CLASSES - 1}")
        if ids.setdefault(token, number) != number:
            raise DataError(f"{name}: the token {token!r} is listed twice; remove one")
    return Vocabulary(name, ids)


def load_returnn_vocabulary(options: Mapping[str, Any]) -> Any:
    """One of RETURNN's vocabularies. RETURNN would ``eval`` its ``vocab_file``, so it gets a copy of our reading."""
    module = require("returnn.datasets.util.vocabulary", "returnn")
    options = resolved(options)
    if options.get("class") == "SentencePieces":
        require("sentencepiece", "returnn")
    with tempfile.TemporaryDirectory() as folder:
        safe = dict(options)
        if options.get("vocab_file"):
            safe["vocab_file"] = os.path.join(folder, "vocab")
            with open(safe["vocab_file"], "w", encoding="ascii") as file:
                file.write(ascii(read_vocabulary(options["vocab_file"]).ids))
        try:
            return module.Vocabulary.create_vocab(**safe)
        except (AssertionError, KeyError, TypeError, ValueError, RuntimeError, OSError) as error:
            raise DataError(f"RETURNN cannot make the vocabulary {options}: {error!r}; check these options") from error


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
