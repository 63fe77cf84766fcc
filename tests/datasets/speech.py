"""A small corpus as an Ogg zip and as its dump, and a dict for each that should give the same."""

import io
import zipfile
from typing import NamedTuple

import numpy as np
import soundfile

from i6_hdf_recipes import dump_hdf
from i6_hdf_recipes.audio.speed import SpeedPerturbation
from i6_hdf_recipes.datasets import FastHDFDataset
from i6_hdf_recipes.sources.ogg_zip import OggZipSource
from tests.helpers import TEXT

RATE = 8000
WORDS = ["the", "house", "houses", "is", "are", "small", "large", "that"]
TAGS = [f"corpus/ü/{n}" for n in range(14)]
BPE = {"bpe_file": str(TEXT / "bpe.codes"), "vocab_file": str(TEXT / "bpe.vocab"), "unknown_label": "<unk>"}
SAMPLED = {
    "class": "SamplingBytePairEncoding",
    "vocab_file": str(TEXT / "bpe.vocab"),
    "unknown_label": "<unk>",
    "breadth_prob": 0.5,
}
RAW = {"features": "raw", "peak_normalization": True, "preemphasis": 0.97}
PERTURBED = {**RAW, "pre_process": SpeedPerturbation()}


class Corpus(NamedTuple):
    zip: str
    files: list

    def stock(self, audio=PERTURBED, targets=SAMPLED, **options):
        return {"class": "OggZipDataset", "path": self.zip, "audio": audio, "targets": targets, **options}

    def ours(self, audio=PERTURBED, targets=SAMPLED, targets_post_process=None, **options):
        derive = {
            "data": {"from": "audio", "audio": audio},
            "classes": {"from": "raw", "vocab": targets, "targets_post_process": targets_post_process},
        }
        return {
            "class": FastHDFDataset,
            "files": self.files,
            "streams": ["text"],
            "rename_streams": {"text": "raw"},
            "derive": derive,
            **options,
        }


def make_corpus(folder, suffix="ogg", channels=1, peak=0.01):
    """By default the recordings are quiet, so that normalising their peaks would show a rounding to int16."""
    random = np.random.default_rng(0)
    entries = []
    with zipfile.ZipFile(folder / "corpus.zip", "w") as archive:
        for number, (tag, length) in enumerate(zip(TAGS, 1500 + 200 * random.permutation(len(TAGS)))):
            file = io.BytesIO()
            soundfile.write(file, random.uniform(-peak, peak, (length, channels)), RATE, format=suffix)
            archive.writestr(f"corpus/{number}.{suffix}", file.getvalue())
            text = " ".join(random.choice(WORDS, random.integers(0 if number == 3 else 2, 1 if number == 3 else 9)))
            entries.append(
                {"seq_name": tag, "file": f"{number}.{suffix}", "text": text, "duration": int(length) / RATE}
            )
        archive.writestr("corpus.txt", repr(entries))
    path = str(folder / "corpus.zip")
    dump = dump_hdf(OggZipSource(path), folder / "dump", num_shards=2, layout="flat")
    return Corpus(path, [str(file) for file in dump.files])


def assert_close(ours, stock, tolerance=1e-4):
    """Of two lists of pairs of tag and data. The stock dataset also has ``orth``, the bytes of ``raw``."""
    assert [tag for tag, _ in ours] == [tag for tag, _ in stock]
    assert ours
    for (tag, got), (_, wanted) in zip(ours, stock):
        assert set(got) == set(wanted) - {"orth"}
        for key, value in got.items():
            assert (value.shape, value.dtype) == (wanted[key].shape, wanted[key].dtype), (tag, key)
            if value.dtype.kind == "f":
                np.testing.assert_allclose(value, wanted[key], rtol=0, atol=tolerance, err_msg=f"{tag}, {key}")
            else:
                assert value.tolist() == wanted[key].tolist(), (tag, key)
