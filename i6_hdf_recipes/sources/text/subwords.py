"""RETURNN's vocabularies, such as BPE and SentencePiece, in a form that an index can carry."""

from __future__ import annotations

import os
import re
import tempfile
import warnings
from typing import TYPE_CHECKING, Any, Mapping

from ...errors import DataError, DataWarning, require
from ...streams import SparseStream
from ...support.files import AnyPath, files_below, path_of, read_beside_text, read_bytes, read_text, with_encoding
from ...support.hashing import resolved
from ..index import Scan
from .vocabulary import read_vocabulary

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

_TEXT_FILES = ("bpe_file", "vocab_file", "special_symbols_via_file")
_PRIVATE_USE = 0x100000
"""The start of a plane of Unicode that has no characters."""


class ReturnnVocabulary:
    """
    One of RETURNN's vocabularies, with the content of its files. A pickled copy reads none of them again.

    RETURNN would ``eval`` a vocabulary file and misread one with a BOM, so it only gets clean temporary copies. Its own
    objects are not pickled, since some versions then lose SentencePiece's options, such as ``add_eos``.
    """

    def __init__(
        self,
        options: Mapping[str, Any],
        scan: Scan | None = None,
        *,
        encoding: str | None = None,
        fallback: str | None = None,
    ) -> None:
        """
        :param options: as in a RETURNN config, such as ``{"class": "SentencePieces", "model_file": path}``
        :param scan: a source passes its own, so that each file is declared before it is read
        :param encoding: of the vocabulary and the BPE codes, unless they are given as a :class:`TextFile`
        :param fallback: without an ``encoding``, that of those files which are not UTF-8
        """
        self._options: dict[str, Any] = resolved(options)
        if scan is not None:
            _declare_files(self._options, scan)
        self._contents: dict[str, bytes] = {}
        self._stand_ins: dict[int, int] = {}
        texts = {key: self._options[key] for key in _TEXT_FILES if self._options.get(key)}
        self._read_texts({key: with_encoding(path, encoding) for key, path in texts.items()}, fallback)
        if self._options.get("model_file"):
            self._contents["model_file"] = bytes(read_bytes(self._options["model_file"]))

        self._made: Any = None
        made = self._returnn_object()
        originals = {stand_in: original for original, stand_in in self._stand_ins.items()}
        self.labels: list[str] = [label and label.translate(originals) for label in made.labels]
        self.num_labels: int = made.num_labels
        self.unknown_label_id: int | None = made.unknown_label_id
        if self._options.get("enable_sampling"):
            # A seed cannot help: SentencePiece 0.2.3 draws differently in each process even with the same seed, and
            # earlier versions ignore a seed once the thread has drawn.
            warnings.warn(
                f"{self._options.get('model_file', 'SentencePiece')}: with enable_sampling, each run gives other "
                "subwords, also for a shard that is written again; leave it out for a dump that can be repeated",
                DataWarning,
                stacklevel=2,
            )

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_made": None}

    def stream(self, name: str, dtype: DTypeLike = "int32") -> SparseStream:
        """
        Describe the labels that :meth:`get_seq` gives.

        :param name: of the stream
        :param dtype: of the stream
        """
        is_named = len(self.labels) == self.num_labels
        return SparseStream(name, self.num_labels, dtype, labels=self.labels if is_named else None)

    def get_seq(self, sentence: str) -> list[int]:
        """
        Return the ids of a sentence. As in RETURNN, a token outside a vocabulary without an unknown label raises
        ``KeyError``.

        :param sentence: words with spaces between them
        """
        if self._stand_ins:
            sentence = sentence.translate(self._stand_ins)
        return self._returnn_object().get_seq(sentence)

    def restart(self) -> None:
        """Call this before each shard, so that sampled BPE splits do not depend on what the process did before."""
        if hasattr(self._made, "rnd"):
            self._made.set_random_seed(0)

    def _read_texts(self, paths: Mapping[str, AnyPath], fallback: str | None) -> None:
        if "bpe_file" in paths:
            codes = read_beside_text(_read_bpe_codes, paths["bpe_file"], fallback)
            # subword-nmt splits at the ASCII space only, so a no-break space can be a symbol of its codes. RETURNN
            # splits at all of Unicode's white space, and fails on such codes. So it is shown a stand-in for each such
            # character: in the codes, in the vocabulary and in every sentence.
            spaces = set(re.findall(r"[^\S \n]", codes))
            self._stand_ins = {ord(space): _PRIVATE_USE + ord(space) for space in spaces}
            self._contents["bpe_file"] = codes.translate(self._stand_ins).encode()
        if "vocab_file" in paths:
            ids = read_beside_text(read_vocabulary, paths["vocab_file"], fallback).ids
            ids = {token.translate(self._stand_ins): number for token, number in ids.items()}
            self._contents["vocab_file"] = ascii(ids).encode()
        if "special_symbols_via_file" in paths:
            self._contents["special_symbols_via_file"] = read_text(paths["special_symbols_via_file"]).encode()

    def _returnn_object(self) -> Any:
        """Return RETURNN's vocabulary, which is made once per process."""
        if self._made is not None:
            return self._made
        module = require("returnn.datasets.util.vocabulary", "returnn")
        if self._options.get("class") == "SentencePieces":
            require("sentencepiece", "returnn")
        with tempfile.TemporaryDirectory() as folder:
            copies = {key: os.path.join(folder, key) for key in self._contents}
            for key, path in copies.items():
                with open(path, "wb") as file:
                    file.write(self._contents[key])
            try:
                self._made = module.Vocabulary.create_vocab(**{**self._options, **copies})
            except ImportError:
                raise
            except Exception as error:  # RETURNN raises all kinds, and a bare Exception for a gap in the ids.
                raise DataError(
                    f"RETURNN cannot make the vocabulary {self._options}: {error!r:.300}; check these options"
                ) from error
        return self._made


def _declare_files(options: Mapping[str, Any], scan: Scan) -> None:
    for key in (*_TEXT_FILES, "model_file"):
        if options.get(key):
            scan.declare(options[key])
    # A Hugging Face tokenizer is a folder. It is not copied, so each shard reads it again, under these seals.
    folder = options.get("huggingface_repo_dir")
    if folder and os.path.isdir(folder):
        scan.declare(folder)
        for path in files_below(folder):
            scan.declare(path)


def _read_bpe_codes(path: AnyPath) -> str:
    """Check subword-nmt's codes, and return them with one space in each line and no blank line."""
    merges = []
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        symbols = re.findall(r"[^ \t]+", line.rstrip("\r"))
        if not symbols:
            continue
        if len(symbols) != 2:
            raise DataError(
                f"{path_of(path)}, line {number}: expected two symbols to merge, not {line[:80]!r}; "
                "pass subword-nmt's codes"
            )
        merges.append(f"{symbols[0]} {symbols[1]}\n")
    if not merges:
        raise DataError(f"the BPE file {path_of(path)} is empty; learn the codes again")
    if merges[0].startswith("#version:") and not re.fullmatch(r"#version: 0\.[12](\.0+)*\n", merges[0]):
        raise DataError(
            f"{path_of(path)} starts with {merges[0].strip()!r:.80}; RETURNN knows only versions 0.1 and 0.2"
        )
    return "".join(merges)
