"""The inputs of the scale benchmark. Each function makes them in a folder, and returns the flags of ``i6-hdf dump``."""

from __future__ import annotations

import importlib.util
import itertools
import json
from pathlib import Path
from typing import Callable, Iterator, List, NamedTuple, Sequence

import numpy as np
import soundfile

import i6_hdf_recipes as hdf
from tests.helpers import CORPUS, TEXT
from tests.rasr_writer import alignment_entry, write_archive
from tests.sms_wsj_recipe import write_corpus

from . import data, text

Flags = List[object]
SEGMENTS_PER_RECORDING = 10
WORDS = [f"w{number}" for number in range(1000)]


class Case(NamedTuple):
    """One row of the table."""

    name: str
    count: int
    """Of the sequences in the small run."""
    make: Callable[[Path, int], Flags]
    imports: Sequence[str] = ()
    """Modules that the dump would import as it runs, which is no cost of its size."""
    num_shards: int = 10
    """In the small run."""

    def can_run(self) -> bool:
        """Say whether the modules are installed."""
        return all(importlib.util.find_spec(module.split(".")[0]) for module in self.imports)


def _source(name: str, /, **arguments: object) -> Flags:
    return ["--source", name, *(f"{key}={value}" for key, value in arguments.items())]


def _lines(path: Path, lines: Iterator[str] | Sequence[str]) -> Path:
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)
    return path


def _sentence(number: int, words: Sequence[str] = WORDS) -> str:
    return " ".join(words[(7 * number + 13 * position) % len(words)] for position in range(20))


def _alignments(folder: Path, count: int) -> Flags:
    bundle, tying, _ = data.alignment_caches(folder, count, max(count // 1405, 1))
    return [*_source("RasrAlignmentSource", caches=bundle, state_tying=tying), "--layout", "nextgen"]


def _factored(folder: Path, count: int) -> Flags:
    states = [line.split()[0] for line in (CORPUS / "state-tying.cart-like").read_text().splitlines()]
    entry = alignment_entry(np.repeat(np.arange(400), 3).tolist(), name_of=states.__getitem__)
    cache = write_archive(folder / "cache", ((data.tag(number), entry) for number in range(count)))
    source = _source("FactoredHybridSource", caches=cache, lexicon=CORPUS / "lexicon.xml", state_classes="word-end")
    return [*source, "--layout", "nextgen"]


def _features(folder: Path, count: int) -> Flags:
    return [*_source("RasrFeatureSource", caches=data.feature_cache(folder, count)), "--layout", "nextgen"]


def _text(folder: Path, count: int) -> Flags:
    files, vocab = text.parallel_text(folder / "text", min(count, 100_000))
    for path in files.values():
        lines = path.read_text(encoding="utf-8").splitlines()
        _lines(path, itertools.islice(itertools.cycle(lines), count))
    columns = [f"Tokens({name!r}, {str(path)!r}, {str(vocab)!r})" for name, path in files.items()]
    return _source("TextSource", columns=f"[{', '.join(columns)}]")


def _corpus(folder: Path, count: int, words: Sequence[str] = WORDS, with_audio: bool = False) -> Path:
    """Write a Bliss corpus with segments of 5 s and 20 words."""
    noise = np.random.default_rng(0).integers(-3000, 3000, 16_000 * 5 * SEGMENTS_PER_RECORDING, np.int16)
    lines = ['<corpus name="c">']
    for first in range(0, count, SEGMENTS_PER_RECORDING):
        if with_audio:
            soundfile.write(folder / f"{first}.flac", noise, 16_000)
        lines.append(f'<recording name="r{first}" audio="{first}.flac"><speaker name="s{first % 997}"/>')
        for number in range(first, min(first + SEGMENTS_PER_RECORDING, count)):
            start = 5 * (number - first)
            orth = _sentence(number, words)
            lines.append(f'<segment name="{number}" start="{start}" end="{start + 5}"><orth>{orth}</orth></segment>')
        lines.append("</recording>")
    return _lines(folder / "corpus.xml", [*lines, "</corpus>"])


def _audio(folder: Path, count: int) -> Flags:
    return _source("BlissAudioSource", corpus=_corpus(folder, count, with_audio=True))


def _words(folder: Path, count: int) -> Flags:
    return _source("BlissWordSource", corpus=_corpus(folder, count), vocab=_lines(folder / "vocab", WORDS))


def _phonemes(folder: Path, count: int) -> Flags:
    inventory = "".join(f"<phoneme><symbol>{symbol}</symbol></phoneme>" for symbol in "w0123456789")
    lemmata = [f"<lemma><orth>{word}</orth><phon>{' '.join(word)}</phon></lemma>" for word in WORDS]
    lines = [f"<lexicon><phoneme-inventory>{inventory}</phoneme-inventory>", *lemmata, "</lexicon>"]
    return _source("BlissPhonemeSource", corpus=_corpus(folder, count), lexicon=_lines(folder / "lexicon.xml", lines))


def _speakers(folder: Path, count: int) -> Flags:
    return _source("BlissSpeakerSource", corpus=_corpus(folder, count))


def _subwords(folder: Path, count: int) -> Flags:
    corpus = _corpus(folder, count, (TEXT / "train.en").read_text(encoding="utf-8").split())
    vocab = {"bpe_file": str(TEXT / "bpe.codes"), "vocab_file": str(TEXT / "bpe.vocab"), "unknown_label": "<unk>"}
    return _source("BlissSubwordSource", corpus=corpus, vocab=json.dumps(vocab))


def _search_output(folder: Path, count: int) -> Flags:
    entries = (f"{data.tag(n)!r}: [(-1.5, {_sentence(n)!r}), (-2.5, {_sentence(n + 1)!r})]," for n in range(count))
    path = _lines(folder / "search.py", itertools.chain("{", entries, "}"))
    return _source("SearchOutputSource", path=path, vocab=_lines(folder / "vocab", WORDS))


def _ctm(folder: Path, count: int) -> Flags:
    def rows() -> Iterator[str]:
        for number in range(count):
            recording, inside = divmod(number, SEGMENTS_PER_RECORDING)
            for position, word in enumerate(_sentence(number).split()):
                yield f"r{recording * SEGMENTS_PER_RECORDING} 1 {5 * inside + position / 4:.2f} 0.20 {word}"

    path, vocab = _lines(folder / "words.ctm", rows()), _lines(folder / "vocab", WORDS)
    return _source("CtmSource", path=path, corpus=_corpus(folder, count), vocab=vocab)


def _vectors(count: int) -> np.ndarray:
    return np.random.default_rng(0).random((count, 64), np.float32)


def _npz(folder: Path, count: int) -> Flags:
    np.savez(folder / "all.npz", **{data.tag(number): vector for number, vector in enumerate(_vectors(count))})
    return _source("ArraySource", path=folder / "all.npz", name="x")


def _npy_folder(folder: Path, count: int) -> Flags:
    (folder / "arrays").mkdir()
    for number, vector in enumerate(_vectors(count)):
        np.save(folder / "arrays" / f"{number}.npy", vector)
    return _source("ArraySource", path=folder / "arrays", name="x")


def _npy_table(folder: Path, count: int) -> Flags:
    np.save(folder / "all.npy", _vectors(count))
    tags = _lines(folder / "tags", map(data.tag, range(count)))
    return _source("ArraySource", path=folder / "all.npy", name="x", tags=tags)


def _npy_frames(folder: Path, count: int) -> Flags:
    np.save(folder / "all.npy", _vectors(20 * count))
    tags, lengths = _lines(folder / "tags", map(data.tag, range(count))), _lines(folder / "lengths", ["20"] * count)
    return _source("ArraySource", path=folder / "all.npy", name="x", tags=tags, lengths=lengths)


def tiny_file(folder: Path, count: int) -> str:
    """Write an HDF file with two streams of 25 tokens, and return its path."""
    tokens = np.arange(25, dtype=np.int32)
    with hdf.HDFWriter(folder / "tiny.hdf", data.STREAMS["tiny"]) as writer:
        for number in range(count):
            writer.add(data.tag(number), {"source": tokens, "target": tokens})
    return writer.path


def _convert(folder: Path, count: int) -> Flags:
    return _source("HDFSource", files=tiny_file(folder, count))


def _durations(folder: Path, count: int) -> Flags:
    return _source("DurationSource", source=f"HDFSource({tiny_file(folder, count)!r})", stream="source")


def _transformed(folder: Path, count: int) -> Flags:
    source = f"HDFSource({tiny_file(folder, count)!r})"
    return _source("TransformedSource", source=source, function="benchmarks.scale_function:unchanged")


def _dataset(folder: Path, count: int) -> Flags:
    dataset = {"class": "FastHDFDataset", "files": [tiny_file(folder, count)]}
    return _source("ReturnnDatasetSource", dataset=json.dumps(dataset))


def _forward(folder: Path, count: int) -> Flags:
    dataset = {"class": "FastHDFDataset", "files": [tiny_file(folder, count)], "streams": ["source"]}
    config = Path(__file__).with_name("forward_config.py")
    return _source("ReturnnForwardSource", config=config, dataset=json.dumps(dataset), device="cpu")


def _sms_wsj(folder: Path, count: int) -> Flags:
    json_path, _ = write_corpus(folder, count, lambda random: int(random.integers(58_000, 67_000)), 8192)
    return _source("SmsWsjSource", dataset_name="train", json_path=json_path, precomputed=False)


_RETURNN = ("returnn.datasets", "i6_hdf_recipes.datasets")
CASES = [
    Case("RASR alignments, NextGen", 28_100, _alignments),
    Case("factored hybrid, NextGen", 3_000, _factored),
    Case("RASR features, NextGen", 1_000, _features),
    Case("parallel text", 1_000_000, _text),
    Case("Bliss audio from FLAC", 300, _audio, ("av", "soundfile")),
    Case("Bliss words", 28_100, _words),
    Case("Bliss phonemes", 28_100, _phonemes),
    Case("Bliss speakers", 28_100, _speakers),
    Case("Bliss subwords", 28_100, _subwords, _RETURNN),
    Case("search output, 2-best", 100_000, _search_output),
    Case("CTM", 10_000, _ctm),
    Case("`.npz`", 10_000, _npz),
    Case("folder of `.npy`", 10_000, _npy_folder),
    Case("one `.npy`", 50_000, _npy_table),
    Case("one `.npy` with lengths", 10_000, _npy_frames),
    Case("HDF, as in `convert`", 100_000, _convert),
    Case("durations", 30_000, _durations),
    Case("a function per sequence", 30_000, _transformed),
    Case("RETURNN dataset", 30_000, _dataset, _RETURNN),
    Case("forward pass, with torch", 5_000, _forward, ("torch",), num_shards=1),
    Case("SMS-WSJ, mixed", 10, _sms_wsj, ("scipy.fft", "soundfile")),
]
