"""RETURNN's vocabularies, such as BPE and SentencePiece, in a form that an index can carry."""

from __future__ import annotations

import itertools
import os
import re
import tempfile
import warnings
from typing import Any, Mapping

import numpy as np
from numpy.typing import DTypeLike

from ...errors import DataError, DataWarning, accents_hint, require
from ...streams import SparseStream
from ...support.arrays import Ragged
from ...support.files import (
    AnyPath,
    TextFile,
    files_below,
    path_of,
    read_beside_text,
    read_bytes,
    read_text,
    with_encoding,
)
from ...support.hashing import resolved
from ..index import Scan
from .bpe import WordCache, read_bpe_codes
from .vocabulary import read_vocabulary

_ALLOW_MARKS = "allow_subword_marks"
"""Our own key in the options, which RETURNN must not get."""

_TEXT_FILES = ("bpe_file", "vocab_file", "special_symbols_via_file")
_PRIVATE_USE = 0x100000
"""The start of a plane of Unicode that has no characters."""
_SPLITTERS = ("BytePairEncoding", "SamplingBytePairEncoding", "SentencePieces", "HuggingFaceTokenizer")
_SUBWORD = re.compile(r"(?<!\S)(?:\S*[^\s@]@@(?= )|\u2581\w\S*|^\u2581)", re.MULTILINE)
"""As in "he@@ llo" and "▁he llo"."""


def for_returnn(options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the options from which RETURNN itself makes the same vocabulary. It knows fewer forms of the file."""
    result = {name: value for name, value in options.items() if name != _ALLOW_MARKS}
    if path := options.get("vocab_file"):
        labels, text = read_vocabulary(path).labels(), read_bytes(path).decode(errors="replace")
        is_read_alike = path_of(path).endswith(".pkl") or text.startswith("{") or text.splitlines() == labels
        if isinstance(path, TextFile) or not is_read_alike:
            result.update(vocab_file=None, labels=labels)
    return result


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
        text_encoding: str | None = None,
    ) -> None:
        """``options`` are as in a RETURNN config. A source passes its ``scan``, which is told of each file."""
        self._options: dict[str, Any] = resolved(options)
        self._allows_marks = self._options.pop(_ALLOW_MARKS, False)
        if scan is not None:
            self._prepare_dump(scan)
        self._contents: dict[str, bytes] = {}
        self._stand_ins: dict[int, int] = {}
        texts = {key: with_encoding(self._options[key], encoding) for key in _TEXT_FILES if self._options.get(key)}
        self._read_texts(texts, text_encoding)
        if self._options.get("model_file"):
            self._contents["model_file"] = read_bytes(self._options["model_file"])

        self._made: Any = None
        self._words: WordCache | None = None
        made = self._returnn_object()
        self._class = type(made).__name__
        originals = {stand_in: original for original, stand_in in self._stand_ins.items()}
        self.labels: list[str] = [label and label.translate(originals) for label in made.labels]
        self.num_labels: int = made.num_labels
        self.unknown_label_id: int | None = made.unknown_label_id

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_made": None, "_words": None}

    def stream(self, name: str, dtype: DTypeLike = "int32") -> SparseStream:
        """Describe the labels that :meth:`get_seq` gives."""
        is_named = len(self.labels) == self.num_labels
        return SparseStream(name, self.num_labels, dtype, labels=self.labels if is_named else None)

    def label_to_id(self, label: str) -> int:
        """Return the id of a label, or raise ``KeyError``."""
        number = self._returnn_object().label_to_id(label.translate(self._stand_ins))
        # A Hugging Face tokenizer answers with its unknown label.
        if number is None or (self._class == "HuggingFaceTokenizer" and self.labels[number] != label):
            raise KeyError(label)
        return int(number)

    def get_seq(self, sentence: str) -> list[int]:
        """Return the ids of a sentence. The caller adds its place to a :class:`DataError`."""
        sentence = self._prepared(sentence)
        try:
            return self._returnn_object().get_seq(sentence)
        except KeyError as error:
            raise DataError(
                f"the token {error} is not in the vocabulary{accents_hint(sentence, self._can_encode)}; add it, or "
                "name an unknown label (unknown_label in vocab)"
            ) from None

    def get_seqs(self, sentences: list[str]) -> Ragged:
        """Do the work of :meth:`get_seq` for one or more sentences, but sooner. They hold no LF and no NUL."""
        made = self._returnn_object()
        text = self._prepared("\n".join(sentences))
        if self._words is not None and (rows := self._words.encode(text)) is not None:
            return rows
        if self._class == "SentencePieces":
            sequences = made.sp.encode(sentences, out_type=int, num_threads=1)
        else:
            sequences = list(map(self.get_seq, sentences))
        lengths = np.fromiter(map(len, sequences), np.int64, len(sequences))
        return Ragged(np.fromiter(itertools.chain.from_iterable(sequences), np.int32, lengths.sum()), lengths)

    def set_random_seed(self, seed: int) -> None:
        self._returnn_object().set_random_seed(seed)

    def restart(self) -> None:
        """Call this before each shard, so that sampled BPE splits do not depend on what the process did before."""
        if hasattr(self._made, "rnd"):
            self.set_random_seed(0)

    def _prepared(self, text: str) -> str:
        """Refuse text that is split already, and return what RETURNN is to see."""
        may_be_split = self._class in _SPLITTERS and (("@" in text and "@@ " in text) or "\u2581" in text)
        if may_be_split and not self._allows_marks and (subword := _SUBWORD.search(text)):
            raise DataError(
                f"the text has {subword[0]!r:.80}, so it is split into subwords already, and would be split again; "
                "pass the vocabulary file in place of these options, as to Tokens, or join the subwords first. "
                f"If it is plain text, add {_ALLOW_MARKS!r}: True to the options"
            )
        return text.translate(self._stand_ins) if self._stand_ins else text

    def _can_encode(self, sentence: str) -> bool:
        try:
            self._returnn_object().get_seq(sentence)
        except KeyError:
            return False
        return True

    def _prepare_dump(self, scan: Scan) -> None:
        for key in (*_TEXT_FILES, "model_file"):
            scan.declare(self._options.get(key) or None)
        # A Hugging Face tokenizer is a folder. It is not copied, so each shard reads it again, under these seals.
        folder = self._options.get("huggingface_repo_dir")
        if folder and os.path.isdir(folder):
            for path in (folder, *files_below(folder)):
                scan.declare(path)
        if self._options.get("enable_sampling"):
            # A seed cannot help: SentencePiece 0.2.3 draws differently in each process even with the same seed, and
            # earlier versions ignore a seed once the thread has drawn.
            warnings.warn(
                f"{self._options.get('model_file', 'SentencePiece')}: with enable_sampling, each run gives other "
                "subwords, and the dump keeps one draw; to sample in each epoch, store strings and derive the labels",
                DataWarning,
                stacklevel=3,
            )

    def _read_texts(self, paths: Mapping[str, AnyPath], text_encoding: str | None) -> None:
        if "bpe_file" in paths:
            codes = read_beside_text(read_bpe_codes, paths["bpe_file"], text_encoding)
            # subword-nmt splits at the ASCII space only, so a no-break space can be a symbol of its codes. RETURNN
            # splits at all of Unicode's white space, and fails on such codes. So it is shown a stand-in for each such
            # character: in the codes, in the vocabulary and in every sentence.
            spaces = set(re.findall(r"[^\S \n]", codes))
            self._stand_ins = {ord(space): _PRIVATE_USE + ord(space) for space in spaces}
            self._contents["bpe_file"] = codes.translate(self._stand_ins).encode()
        if "vocab_file" in paths:
            ids = read_beside_text(read_vocabulary, paths["vocab_file"], text_encoding).ids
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
        if type(self._made) is module.BytePairEncoding:
            self._words = WordCache(self._made, self._contents["bpe_file"].decode())
        return self._made
