"""Small datasets of RETURNN's stock classes, and functions and classes as users write them for those."""

import io
import os
import tempfile
import zipfile
from importlib.metadata import version

import numpy as np
import pytest
import soundfile
from returnn.datasets.hdf import HDFDataset

from i6_hdf_recipes import HDFWriter, SparseStream
from i6_hdf_recipes.sources.index import Scan

needs_recent_returnn = pytest.mark.skipif(
    version("returnn") < "1.2026", reason="needs a dataset, or an option of one, that only a recent RETURNN has"
)

WORDS = ["a b", "b", "c a b a", "a c c", "b b", "c"]
THREE = {tag: {"data": [n, n], "y": [n]} for n, tag in enumerate("abc")}


def hdf_dataset(name="a.hdf", sequences=THREE, **options):
    with HDFWriter(name, [SparseStream("data", 3, "uint8"), SparseStream("y", labels="xyz")]) as writer:
        for tag, data in sequences.items():
            writer.add(tag, data)
    return {"class": "HDFDataset", "files": [name], **options}


def vocabulary(content="{'a': 0, 'b': 1, 'c': 2}"):
    with open("vocab", "w") as file:
        file.write(content)
    return {"vocab_file": "vocab", "unknown_label": None}


def lm_dataset(lines=WORDS, **options):
    with open("text", "w") as file:
        file.writelines(f"{line}\n" for line in lines)
    return {"class": "LmDataset", "corpus_file": "text", "orth_vocab": vocabulary(), **options}


def ogg_zip(tags="uvwxyz", damaged="", **options):
    """The n-th sequence has 800 + 160 n samples, and the n-th of WORDS. Those with a damaged tag do not decode."""
    entries = []
    with zipfile.ZipFile("corpus.zip", "w") as archive:
        for number, (tag, text) in enumerate(zip(tags, WORDS)):
            samples, audio = np.sin(np.arange(800 + 160 * number) / (3 + number)) / 2, io.BytesIO()
            soundfile.write(audio, samples, 16000, format="ogg")
            archive.writestr(f"corpus/{number}.ogg", b"" if tag in damaged else audio.getvalue())
            entries.append({"seq_name": tag, "file": f"{number}.ogg", "text": text, "duration": len(samples) / 16000})
        archive.writestr("corpus.txt", repr(entries))
    audio_options = {"features": "raw"}
    return {"class": "OggZipDataset", "path": "corpus.zip", "audio": audio_options, "targets": vocabulary(), **options}


def meta_dataset(datasets, data_map, **options):
    return {"class": "MetaDataset", "datasets": datasets, "data_map": data_map, **options}


class OneLess(HDFDataset):
    """A user's curriculum."""

    def get_seq_order_for_epoch(self, *args, **kwargs):
        return list(super().get_seq_order_for_epoch(*args, **kwargs))[:-1]


def makes_a_copy(source):
    """Whether planning writes anything."""
    folder = tempfile.mkdtemp(dir=".")
    source.index(Scan(folder))
    return bool(os.listdir(folder))


def draw_a_level(*, audio, random_state, **_):
    """A random pre_process, after which every sample is the number drawn."""
    return np.full_like(audio, random_state.uniform())


def unchanged(sequence, **_):
    return sequence
