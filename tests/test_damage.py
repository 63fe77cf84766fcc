"""Truncated or corrupt inputs give an error that names the file: no hang, no wrong data, no huge allocation."""

import pickle
import struct
import subprocess
import sys
import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest

from i6_hdf_recipes import ArraySource, HDFReader, RasrFeatureSource
from i6_hdf_recipes.sources.text.vocabulary import read_vocabulary
from tests import rasr_writer as rasr
from tests.fuzz import KINDS, fuzz, hdf_files, read_source
from tests.helpers import RASR, dumped, refused, text_file


@pytest.mark.parametrize("kind", KINDS)
def test_seeded_damage(kind):
    assert sum(fuzz(kind, range(150))) > 10


def test_a_cache_cut_at_any_byte():
    data = (RASR / "archives/utf8_names.cache").read_bytes()
    for size in range(len(data)):
        with refused("cut"):
            read_source(RasrFeatureSource(text_file("cut", data[:size])))


def test_an_hdf_file_cut_anywhere():
    for path in hdf_files("ours") + hdf_files("others"):
        data = Path(path).read_bytes()
        for size in [*range(0, len(data), 997), len(data) - 1]:
            with refused("cut"):
                HDFReader(text_file("cut", data[:size]))


def test_a_table_that_counts_too_few_entries():
    data = bytearray(Path(rasr.write_archive("cache", [(n, rasr.feature_entry(np.eye(2))) for n in "ab"])).read_bytes())
    data[int.from_bytes(data[-8:], "little")] = 1
    with refused("cache", "more entries"):
        dumped(RasrFeatureSource(text_file("cache", bytes(data))))


def huge_hdf():
    with h5py.File("huge", "w") as file:
        file["seqTags"], file["seqLengths"] = np.array([b"s"]), [[2**33, 0]]
        file.create_dataset("inputs", (2**33, 4), "f4", chunks=(1024, 4))
    return HDFReader("huge")["s"]


def huge_npz():
    with open("huge", "wb") as file:
        np.savez(file, s=np.zeros((10**3, 1), "f4"))
    text_file("huge", Path("huge").read_bytes().replace(b"(1000, 1), }     ", b"(999999999, 9), }"))
    return dumped(ArraySource("huge", "x"))


def huge_cache(content):
    return lambda: dumped(RasrFeatureSource(rasr.write_archive("huge", [("s", content)])))


@pytest.mark.parametrize(
    "use",
    [
        huge_hdf,
        huge_npz,
        huge_cache(struct.pack("<I", 2**32 - 1) + b"vector-f32"),
        huge_cache(rasr.string("vector-f32") + struct.pack("<IIf", 2**32 - 1, 1, 0) + rasr.STAMP),
        huge_cache(rasr.string("vector-f32") + struct.pack("<IIf", 1, 2**32 - 1, 0) + rasr.STAMP),
        huge_cache(rasr.string("f32") + struct.pack("<I", 2**32 - 1)),
    ],
)
def test_a_length_field_allocates_nothing(use):
    tracemalloc.start()
    try:
        with refused("huge"):
            use()
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_a_small_pickle_takes_little_memory():
    tracemalloc.start()
    try:
        assert read_vocabulary(text_file("v.pkl", pickle.dumps({"a": 0}))).ids == {"a": 0}
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("writer", "marker", "offset", "damage"),
    [
        ("ours", b"GCOL", 16, bytes(16)),  # an item of size 0, on which HDF5 loops
        ("others", b"GCOL", 16, bytes(16)),
        ("ours", b".\0/targets/data/y\0", 31, b"\xff\xff\xff"),  # a mapping's rank, on which it crashes
        ("others", b"c/4", 0, b"\xe3"),  # a tag that is not UTF-8
    ],
)
def test_damaged_heaps(writer, marker, offset, damage):
    """Found by fuzzing. In a process of its own, since a loop inside HDF5 cannot be interrupted."""
    data = bytearray(Path(hdf_files(writer)[0]).read_bytes())
    position = (data.rindex(marker) if marker == b"GCOL" else data.index(marker)) + offset
    data[position : position + len(damage)] = damage
    command = [sys.executable, "-m", "i6_hdf_recipes", "validate", text_file("damaged", bytes(data))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (1, "")
    assert "fault: damaged" in done.stdout


def test_a_tag_that_cannot_be_stored_is_traced_to_its_file():
    """Found by fuzzing."""
    np.savez("a.npz", **{"a\nb": np.zeros(1)})
    with refused("a.npz", "line breaks"):
        dumped(ArraySource("a.npz", "x"))
