"""Turns what is typed after ``ARG=`` into a constructor's argument. Nothing is evaluated."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import inspect
import json
import os
import re
from typing import Any, Mapping

from ..errors import DataError
from ..support.files import read_text

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_LISTS = {"Sequence", "Paths"}
_NEVER_TEXT = {"None", "bool", "int", "float", "Mapping", "Callable", "SequenceFunction", "BlockSource", "Stream"}
_NEVER_TEXT |= {"TextColumn", "Sequence[int]", "Sequence[Stream]", "Sequence[TextColumn]"}


def parse_value(texts: list[str], annotation: str, classes: Mapping[str, type[Any]]) -> Any:
    """
    Return the argument for a parameter. Its annotation decides, so that ``name=1`` stays text.

    :param texts: one value, or several for a list
    :param annotation: of the parameter, such as ``"int | None"``
    :param classes: by name, those that a value such as ``Tokens('x', 'text', 'vocab')`` may construct
    """
    types = _alternatives(annotation)
    values = [_parse_one(text, types, classes) for text in texts]
    if len(values) > 1 and not types & _LISTS:
        raise DataError(f"it takes one value, not {len(values)}")
    if len(values) > 1 or (types - {"None"} <= {"Sequence", "Sequence[int]"} and not isinstance(values[0], list)):
        return values
    return values[0]


def parse_literal(text: str, origin: str) -> Any:
    """
    Return the value of JSON, or of Python that has only literals.

    :param text: the code
    :param origin: names it in messages
    """
    with contextlib.suppress(ValueError):
        return json.loads(text)
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError) as error:
        raise DataError(
            f"{origin} is not a dict of plain values ({error}); for anything else, call dump_hdf()"
        ) from None


def construct(cls: type[Any], args: list[Any], keywords: dict[str, Any]) -> Any:
    """
    Call a constructor, and turn arguments that do not fit its parameters into a message.

    :param cls: the class
    :param args: positional arguments
    :param keywords: named arguments
    """
    try:
        signature_of(cls).bind(*args, **keywords)
    except TypeError as error:
        raise DataError(f"{cls.__name__}: {error}; see i6-hdf dump --source {cls.__name__} --help") from None
    return cls(*args, **keywords)


def signature_of(cls: type[Any]) -> inspect.Signature:
    """
    Return the signature of a constructor. Given a generic class itself, Python 3.8 would describe ``Generic.__new__``.

    :param cls: the class
    """
    return inspect.signature(functools.partial(cls.__init__, None))


def _alternatives(annotation: str) -> set[str]:
    """Return the types of a union: ``Sequence[int] | Mapping[str, int]`` gives Sequence, Sequence[int] and Mapping."""
    items = {f"Sequence[{item}]" for item in re.findall(r"Sequence\[(int|Stream|TextColumn)\]", annotation)}
    count = 1
    while count:
        annotation, count = re.subn(r"\[[^][]*\]", "", annotation)
    return {name.strip() for name in annotation.split("|")} | items


def _parse_one(text: str, types: set[str], classes: Mapping[str, type[Any]]) -> Any:
    if (call := re.match(r"\[?\s*(\w+)\(", text)) and call[1] in classes:
        return _parse_call(text, classes)
    if text == "None" and "None" in types:
        return None
    if (text.startswith("{") and "Mapping" in types) or (text.startswith("[") and types & _LISTS):
        return parse_literal(text, text)
    if "bool" in types and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    for number_type, names in ((int, {"int", "Sequence[int]"}), (float, {"float"})):
        if types & names:
            with contextlib.suppress(ValueError):
                return number_type(text)
    if types & {"Callable", "SequenceFunction"} and re.fullmatch(r"[\w.]+:[\w.]+", text):
        return _import_function(text)
    if _takes_text(types):
        return os.path.expanduser(text) if types & {"AnyPath", "Paths"} else text
    if "Mapping" in types and os.path.isfile(text):
        return parse_literal(read_text(text), text)
    raise DataError(f"cannot read {text!r} as {' or '.join(sorted(types))}; see the manual for how to type values")


def _takes_text(types: set[str]) -> bool:
    has_other_items = any(name.startswith("Sequence[") for name in types)
    return bool(types - _NEVER_TEXT - ({"Sequence"} if has_other_items else set()))


def _parse_call(text: str, classes: Mapping[str, type[Any]]) -> Any:
    """Return the value of Python that has only literals and calls of these classes."""

    def value_of(node: ast.expr) -> Any:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in classes:
            keywords = {str(keyword.arg): value_of(keyword.value) for keyword in node.keywords}
            return construct(classes[node.func.id], [value_of(arg) for arg in node.args], keywords)
        if isinstance(node, ast.List):
            return [value_of(item) for item in node.elts]
        if isinstance(node, ast.Dict):
            return {value_of(key or node): value_of(item) for key, item in zip(node.keys, node.values)}
        return ast.literal_eval(node)

    try:
        return value_of(ast.parse(text, mode="eval").body)
    except DataError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError) as error:
        raise DataError(f"cannot read {text!r} ({error}); use only literals, and put paths in quotes") from None


def _import_function(text: str) -> Any:
    module, name = text.split(":")
    try:
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))
    except (ImportError, AttributeError) as error:
        raise DataError(f"cannot import {text} ({error}); put the module's folder on PYTHONPATH") from None
