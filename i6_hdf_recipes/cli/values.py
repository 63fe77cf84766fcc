"""Turns what is typed after ``ARG=`` into a constructor's argument. Nothing is evaluated."""

from __future__ import annotations

import ast
import contextlib
import functools
import importlib
import inspect
import json
import os
import sys
from typing import Any

from .. import sources, streams
from ..errors import DataError
from ..support.files import AnyPath, TextFile, read_text
from ..support.hashing import is_our_class

_EXPORTED = {name: getattr(module, name) for module in (sources, streams) for name in module.__all__}
CLASSES = {
    name: value
    for name, value in {**_EXPORTED, "TextFile": TextFile}.items()
    if inspect.isclass(value) and not inspect.isabstract(value)
}
"""What a value such as ``Tokens('x', 'text', 'vocab')`` may construct."""

_SWITCH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# Parameters of our own classes whose default does not show what they take.
_SWITCHES = {"split", "precomputed", "clean_brackets"}
_WORDS = {"unknown", "end", "silence", "word_separator", "streams", "columns", "tag_column"}
_FUNCTIONS = {"function", "rename_tags", "segment_to_rasr"}
_DICTS = {"dataset", "dtypes", "num_classes", "rename_streams", "rename_tags", "Subwords.vocab"}


def parse_values(texts: list[str], cls: type[Any], name: str) -> Any:
    """Return the argument for a parameter of a class. Several texts make a list."""
    parameter = signature_of(cls).parameters.get(name)
    default = None if parameter is None else parameter.default
    known = {name, f"{cls.__name__}.{name}"} if is_our_class(cls) else set()
    if len(texts) == 1:
        return _parse_value(texts[0], default, known)
    if isinstance(default, (str, int, float)) or "name" in known:
        raise DataError(f"it takes one value, not {len(texts)}")
    return [_parse_value(text, default, known) for text in texts]


def _parse_value(text: str, default: Any, known: set[str]) -> Any:
    """Return a number, switch, list, dict or object if the text looks like one, and otherwise the text."""
    if text == "None":
        return None
    if text.lstrip("[ ").split("(")[0] in CLASSES and "(" in text:
        return parse_literal(text, repr(text))
    if isinstance(default, bool) or known & _SWITCHES:
        if text.lower() not in _SWITCH:
            raise DataError(f"cannot read {text!r}; pass true or false")
        return _SWITCH[text.lower()]
    if isinstance(default, str):
        return os.path.expanduser(text)

    # All that our own classes require are names and files, and those may well look like a number.
    is_word = known & _WORDS or (known and default is inspect.Parameter.empty)
    with contextlib.suppress(DataError):
        value = parse_literal(text, text)
        if isinstance(value, (list, dict)) or (isinstance(value, (int, float, str)) and not is_word):
            return value
    if known & _FUNCTIONS and ":" in text and not text.startswith("{"):
        return import_object(text)
    if known & _DICTS and (text.startswith("{") or os.path.isfile(text)):
        return parse_literal(text if text.startswith("{") else read_text(text), text)
    if known & (_FUNCTIONS | _DICTS) or isinstance(default, (int, float)):
        raise DataError(f"cannot read {text!r}; see the manual for how to type values")
    return os.path.expanduser(text)


def text_file(text: str) -> AnyPath:
    """Return a path, which may be typed with its encoding: ``TextFile('vocab.pl', 'iso-8859-2')``."""
    return parse_literal(text, repr(text)) if text.startswith("TextFile(") else text


def parse_literal(text: str, origin: str) -> Any:
    """Return the value of JSON, or of Python that has only literals and calls of :data:`CLASSES`."""
    with contextlib.suppress(ValueError):
        return json.loads(text)
    try:
        return _value_of(ast.parse(text.strip(), mode="eval").body)
    except DataError:
        raise
    except (SyntaxError, ValueError, TypeError, RecursionError) as error:
        raise DataError(
            f"{origin} is not a dict of plain values, a list or one of our classes ({error}); "
            "use only literals and put paths in quotes, or call dump_hdf()"
        ) from None


def _value_of(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in CLASSES:
        keywords = {str(keyword.arg): _value_of(keyword.value) for keyword in node.keywords}
        return construct(CLASSES[node.func.id], list(map(_value_of, node.args)), keywords)
    if isinstance(node, ast.List):
        return list(map(_value_of, node.elts))
    if isinstance(node, ast.Dict) and all(node.keys):  # The key of ** is None.
        return {_value_of(key): _value_of(item) for key, item in zip(node.keys, node.values) if key}
    return ast.literal_eval(node)


def construct(cls: type[Any], args: list[Any], keywords: dict[str, Any]) -> Any:
    """Call a constructor, and turn arguments that do not fit its parameters into a message."""
    signature = signature_of(cls)
    try:
        signature.bind_partial(*args, **keywords)  # This names a misspelled argument, not the one that it leaves out.
        signature.bind(*args, **keywords)
    except TypeError as error:
        raise DataError(f"{cls.__name__}: {error}; its arguments are {list(signature.parameters)}") from None
    return cls(*args, **keywords)


def signature_of(cls: type[Any]) -> inspect.Signature:
    if cls.__init__ is object.__init__:
        return inspect.Signature()
    # Given a generic class itself, Python 3.8 would describe Generic.__new__.
    return inspect.signature(functools.partial(cls.__init__, None))


def import_object(text: str) -> Any:
    """Return what ``module:name`` means. As with ``python -m``, the working directory is searched first."""
    module, _, name = text.partition(":")
    if module.endswith(".py"):
        module = os.path.normpath(module[:-3]).replace(os.sep, ".")
    folder = os.getcwd()
    sys.path.insert(0, folder)
    try:
        return functools.reduce(getattr, name.split("."), importlib.import_module(module))
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise DataError(
            f"cannot import {text} ({error}); name a module in the working directory or on PYTHONPATH"
        ) from None
    finally:
        # The module may import its neighbours later on, but they must not hide the libraries that we import then.
        sys.path.remove(folder)
        sys.path.append(folder)
