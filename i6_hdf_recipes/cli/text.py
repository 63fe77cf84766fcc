"""The command ``dump-text``."""

from __future__ import annotations

import argparse
from typing import Any

from ..errors import DataError
from ..sources.text import FactoredTokens, Numbers, Strings, Subwords, TextSource, Tokens
from ..sources.text.columns import TextColumn
from ..support.files import AnyPath, with_encoding
from .common import Commands, add_dump_command, files_by_name, integers, per_stream, run_dump
from .values import text_file


def add_commands(commands: Commands) -> None:
    parser = add_dump_command(commands, "dump-text", "dump parallel text files, a sequence per line", _run, "flat")
    parser.epilog = "A NAME that comes again adds a file to its column. A FILE may be TextFile('path', 'encoding')."
    add = parser.add_argument
    many: dict[str, Any] = {"action": "extend", "nargs": "+"}
    add("--text", metavar="NAME=FILE", **many, help="tokens; for factors such as word|f1, give NAME,NAME=FILE")
    add("--string", metavar="NAME=FILE", **many, help="each line as a string")
    add("--vocab", metavar="[NAME=]FILE", **many, help="a dict, or a token (or a token and its id) per line")
    add("--unknown", metavar="[NAME=]TOKEN", **many, help="stands for tokens outside the vocabulary")
    add("--end", metavar="[NAME=]TOKEN", **many, help="is put after each line")
    add("--bpe", metavar="[NAME=]FILE", **many, help="BPE codes to apply before the vocabulary")
    add("--sentencepiece", metavar="[NAME=]FILE", **many, help="a SentencePiece model, in place of a vocabulary")
    add("--separator", default="|", help="between factors (default: |)")
    add("--scalar", metavar="NAME=FILE", **many, help="one number per line")
    add("--vector", metavar="NAME=FILE", **many, help="the same count of numbers in every line")
    add("--sequence", metavar="NAME=FILE", **many, help="any count of numbers per line")
    add("--num-classes", metavar="NAME=N", **many, help="makes the numbers of a stream class labels")
    add("--dtype", metavar="[NAME=]DTYPE", **many, help="default: int32 for labels, else float32")
    add("--tags", metavar="FILE", type=text_file, help="a tag per line, or fairseq's .tsv (default: line-0, ...)")
    add("--skip-empty", action="store_true", help="number the lines as LmDataset does, without the empty ones")
    add("--clean-brackets", action="store_true", default=None, help="delete (){} from tokens, as LmDataset does")
    add("--keep-brackets", action="store_false", dest="clean_brackets", default=None, help="also with --skip-empty")
    add("--encoding", default="utf-8", help="of the text, and of tags and vocabularies that are not UTF-8")
    add("--vocab-encoding", metavar="[NAME=]ENCODING", **many, help="of a vocabulary and its BPE codes alone")
    add("--tags-encoding", metavar="ENCODING", help="of the tags alone")


def _run(args: argparse.Namespace) -> None:
    texts = files_by_name(args.text, "--text")
    strings = files_by_name(args.string, "--string")
    numbers = {kind: files_by_name(getattr(args, kind), f"--{kind}") for kind in Numbers.KINDS}
    token_streams = [name for names in texts for name in names.split(",")]
    number_streams = [name for files in numbers.values() for name in files]
    if not (token_streams or number_streams or strings):
        raise DataError("there is nothing to dump; pass --text NAME=FILE, --string, --scalar, --vector or --sequence")
    dtypes = per_stream(args.dtype, "--dtype", token_streams + number_streams)
    classes = integers(per_stream(args.num_classes, "--num-classes", number_streams), "--num-classes")

    flags = _TokenFlags(args, token_streams, dtypes)
    columns = [flags.column(names.split(","), path) for names, path in texts.items()]
    columns += [Strings(name, paths) for name, paths in strings.items()]
    for kind, files in numbers.items():
        for name, path in files.items():
            columns.append(Numbers(name, path, kind, dtype=dtypes.get(name), num_classes=classes.get(name)))
    tags = args.tags and with_encoding(args.tags, args.tags_encoding)
    run_dump(args, TextSource(columns, tags=tags, encoding=args.encoding, skip_empty=args.skip_empty))


class _TokenFlags:
    """What the flags say about each stream of tokens, by its name."""

    def __init__(self, args: argparse.Namespace, streams: list[str], dtypes: dict[str, str]) -> None:
        encodings = per_stream(args.vocab_encoding, "--vocab-encoding", streams)

        def text_files(values: list[str] | None, flag: str) -> dict[str, AnyPath]:
            paths = per_stream(values, flag, streams)
            return {name: with_encoding(text_file(path), encodings.get(name)) for name, path in paths.items()}

        self._vocabs = text_files(args.vocab, "--vocab")
        self._codes = text_files(args.bpe, "--bpe")
        self._models = per_stream(args.sentencepiece, "--sentencepiece", streams)
        self._unknown = per_stream(args.unknown, "--unknown", streams)
        self._ends = per_stream(args.end, "--end", streams)
        self._dtypes = {name: dtypes.get(name, "int32") for name in streams}
        self._separator, self._cleans = args.separator, args.clean_brackets
        for name in streams:
            if name not in self._vocabs and name not in self._models:
                raise DataError(f"stream {name!r} has no vocabulary; pass --vocab {name}=FILE")

    def column(self, names: list[str], path: list[AnyPath]) -> TextColumn:
        """Return the column for one value of ``--text``. Several names are the factors of its tokens."""
        if len(names) > 1:
            return self._factored(names, path)
        (name,) = names
        dtype, unknown, end = self._dtypes[name], self._unknown.get(name), self._ends.get(name)
        if name in self._models:
            model = {"class": "SentencePieces", "model_file": self._models[name]}
            return Subwords(name, path, model, end=end, dtype=dtype)
        if name in self._codes:
            options = {"bpe_file": self._codes[name], "vocab_file": self._vocabs[name], "unknown_label": unknown}
            return Subwords(name, path, options, end=end, dtype=dtype)
        vocab = self._vocabs[name]
        return Tokens(name, path, vocab, unknown=unknown, end=end, clean_brackets=self._cleans, dtype=dtype)

    def _factored(self, names: list[str], path: list[AnyPath]) -> TextColumn:
        dtypes = {self._dtypes[name] for name in names}
        if len(dtypes) > 1 or not {*self._codes, *self._models, *self._ends}.isdisjoint(names):
            raise DataError(
                f"the factors {','.join(names)} take one dtype and no subwords or end; name the streams a flag is for"
            )
        vocabs = [self._vocabs[name] for name in names]
        unknown = {name: self._unknown[name] for name in names if name in self._unknown}
        return FactoredTokens(names, path, vocabs, separator=self._separator, unknown=unknown, dtype=dtypes.pop())
