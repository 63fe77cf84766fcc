"""The dump of subwords, beside the tokeniser alone."""

from __future__ import annotations

import json
from collections import Counter
from pathlib import Path

import sentencepiece
from returnn.datasets.util.vocabulary import BytePairEncoding

import i6_hdf_recipes as hdf

from .measure import Work, compare
from .text import parallel_text

NUM_PIECES = 5000


def subwords(folder: Path, counts: dict[str, int]) -> None:
    """Dump lines of about 25 words. Both sides start each round with no word in their caches."""
    files, _ = parallel_text(folder / "text", counts["tiny"] // 2)
    path = files["source"]
    lines = path.read_text(encoding="utf-8").splitlines()

    def dump(vocab: dict[str, str | None]) -> Work:
        source = hdf.TextSource(hdf.Subwords("labels", path, vocab))
        return Work(lambda out: hdf.dump_hdf(source, out, layout="flat"), len(lines))

    bpe = _learn_bpe(lines, folder)
    peer = Work(lambda _: list(map(BytePairEncoding(**bpe).get_seq, lines)), len(lines))
    compare(folder, "a BPE dump", dump(bpe), "RETURNN's `get_seq` alone", peer)

    options = {"vocab_size": NUM_PIECES, "hard_vocab_limit": False, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines[:5000]), model_prefix=str(folder / "spm"), **options
    )
    model_file = str(folder / "spm.model")
    model = sentencepiece.SentencePieceProcessor(model_file=model_file)
    peer = Work(lambda _: model.encode(lines, num_threads=1), len(lines))
    ours = dump({"class": "SentencePieces", "model_file": model_file})
    compare(folder, "a SentencePiece dump", ours, "its batch call alone", peer)


def _learn_bpe(lines: list[str], folder: Path) -> dict[str, str | None]:
    """Write codes and their vocabulary. Each round takes many of the most frequent pairs, not one, to save time."""
    counts = Counter(word for line in lines for word in line.split())
    words = [([*word[:-1], word[-1] + "</w>"], count) for word, count in counts.items()]
    symbols = {symbol for word, _ in words for symbol in word}
    merges: dict[tuple[str, str], int] = {}
    for _ in range(10):
        pairs: Counter[tuple[str, str]] = Counter()
        for word, count in words:
            for pair in zip(word, word[1:]):
                pairs[pair] += count
        merges.update(pairs.most_common(NUM_PIECES // 10))
        for word, _ in words:
            for position in reversed(range(len(word) - 1)):
                if tuple(word[position : position + 2]) in merges:
                    word[position : position + 2] = [word[position] + word[position + 1]]
    symbols = dict.fromkeys([*sorted(symbols), *map("".join, merges)])
    pieces = [symbol[:-4] if symbol.endswith("</w>") else symbol + "@@" for symbol in symbols]
    (folder / "vocab").write_text(json.dumps({piece: number for number, piece in enumerate(pieces)}))
    (folder / "codes").write_text("#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in merges), encoding="utf-8")
    return {"bpe_file": str(folder / "codes"), "vocab_file": str(folder / "vocab"), "unknown_label": None}
