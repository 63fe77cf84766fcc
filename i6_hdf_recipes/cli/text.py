"""dump-text."""

from __future__ import annotations

__all__ = ["add_commands"]

import argparse
from typing import Any

from ..errors import DataError
from ..sources import FactoredTokens, Numbers, Subwords, TextSource, Tokens
from ..sources.text.columns import TextColumn
from .common import Commands, add_dump_command, integers, one_by_name, per_stream, run_dump


def add_commands(commands: Commands) -> None:
    add = add_dump_command(
        commands, "dump-text", "dump parallel text files, a sequence per line", _run, "flat"
    ).add_argument
    many: dict[str, Any] = {"action": "extend", "nargs": "+"}
    add("--text", metavar="NAME=FILE", **many, help="tokens; for factors such as word|f1, give NAME,NAME=FILE")
    add("--vocab", metavar="[NAME=]FILE", **many, help="a JSON or Python dict, or one token per line")
    add("--unknown", metavar="[NAME=]TOKEN", **many, help="stands for tokens outside the vocabulary")
    add("--bpe", metavar="[NAME=]FILE", **many, help="BPE codes to apply before the vocabulary")
    add("--sentencepiece", metavar="[NAME=]FILE", **many, help="a SentencePiece model, in place of a vocabulary")
    add("--separator", default="|", help="between factors (default: |)")
    add("--scalar", metavar="NAME=FILE", **many, help="one number per line")
    add("--vector", metavar="NAME=FILE", **many, help="the same count of numbers in every line")
    add("--sequence", metavar="NAME=FILE", **many, help="any count of numbers per line")
    add("--num-classes", metavar="NAME=N", **many, help="makes the numbers of a stream class labels")
    add("--dtype", metavar="[NAME=]DTYPE", **many, help="default: int32 for labels, else float32")
    add("--tags", metavar="FILE", help="one tag per line (default: line-0, line-1, ...)")
    add("--encoding", default="utf-8", help="of the text files (default: utf-8)")


def _run(args: argparse.Namespace) -> None:
    texts = one_by_name(args.text, "--text")
    numbers = [
        (name, path, kind)
        for kind in Numbers.KINDS
        for name, path in one_by_name(getattr(args, kind), f"--{kind}").items()
    ]
    if not texts and not numbers:
        raise DataError("there is nothing to dump; pass --text NAME=FILE, --scalar, --vector or --sequence")
    tokenised, numeric = [name for names in texts for name in names.split(",")], [name for name, _, _ in numbers]
    vocabs, unknown, codes, models = (
        per_stream(getattr(args, flag), f"--{flag}", tokenised) for flag in ("vocab", "unknown", "bpe", "sentencepiece")
    )
    dtypes = per_stream(args.dtype, "--dtype", tokenised + numeric)
    classes = integers(per_stream(args.num_classes, "--num-classes", numeric), "--num-classes")
    for name in tokenised:
        if name not in vocabs and name not in models:
            raise DataError(f"stream {name!r} has no vocabulary; pass --vocab {name}=FILE")

    columns: list[TextColumn] = []
    for name, path in texts.items():
        factors = name.split(",")
        dtype = dtypes.get(factors[0], "int32")
        if len(factors) > 1:
            if (codes.keys() | models.keys()) & set(factors) or len({dtypes.get(n, "int32") for n in factors}) > 1:
                raise DataError(
                    f"the factors {name} take one dtype and no subwords; name the streams that a flag is for"
                )
            own = {factor: unknown[factor] for factor in factors if factor in unknown}
            files = [vocabs[factor] for factor in factors]
            columns.append(FactoredTokens(factors, path, files, separator=args.separator, unknown=own, dtype=dtype))
        elif name in models:
            columns.append(Subwords(name, path, {"class": "SentencePieces", "model_file": models[name]}, dtype=dtype))
        elif name in codes:
            options = {"bpe_file": codes[name], "vocab_file": vocabs[name], "unknown_label": unknown.get(name)}
            columns.append(Subwords(name, path, options, dtype=dtype))
        else:
            columns.append(Tokens(name, path, vocabs[name], unknown=unknown.get(name), dtype=dtype))
    columns += [
        Numbers(name, path, kind, dtype=dtypes.get(name), num_classes=classes.get(name)) for name, path, kind in numbers
    ]
    run_dump(args, TextSource(columns, tags=args.tags, encoding=args.encoding))
