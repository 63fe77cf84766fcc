"""Truncated or corrupt inputs give an error that names the file: no hang, no wrong data, no huge allocation."""

import io
import pickle
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from i6_hdf_recipes import ArraySource, HDFReader, RasrFeatureSource
from i6_hdf_recipes.sources.text.vocabulary import read_vocabulary
from tests import rasr_writer as rasr
from tests.fuzz import KINDS, fuzz, hdf_files, read_source
from tests.helpers import RASR, dumped, refused, text_file, tracing_memory

CACHE_HEADER_BYTES = 8


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.slow
def test_seeded_damage(kind):
    assert sum(fuzz(kind, range(150))) > 10


@pytest.mark.slow
def test_a_cache_cut_at_any_byte():
    data = (RASR / "archives/utf8_names.cache").read_bytes()
    for size in range(len(data)):
        fault = "is not a RASR cache" if size <= CACHE_HEADER_BYTES else "is cut short or corrupt"
        with refused(fault, "input"):
            read_source(RasrFeatureSource(text_file("input", data[:size])))


def test_an_hdf_file_cut_anywhere():
    for path in hdf_files("ours") + hdf_files("others"):
        data = Path(path).read_bytes()
        for size in [*range(0, len(data), 997), len(data) - 1]:
            with refused("is cut short or corrupt", "input"):
                HDFReader(text_file("input", data[:size]))


def test_a_table_that_counts_too_few_entries():
    data = bytearray(Path(rasr.write_archive("cache", [(n, rasr.feature_entry(np.eye(2))) for n in "ab"])).read_bytes())
    data[int.from_bytes(data[-8:], "little")] = 1
    with refused("more entries", "input"):
        dumped(RasrFeatureSource(text_file("input", bytes(data))))


@pytest.mark.parametrize(
    ("offset", "fault"),
    [
        (28, "not where the zip directory says"),  # the size of the name
        (32, "runs into the next one"),  # the size of the comment
        (48, "not where the zip directory says"),  # the "n" of "a.npy"
    ],
)
def test_a_damaged_zip_directory_hides_no_array(offset, fault):
    np.savez("a.npz", a=np.zeros(1), b=np.ones(1))
    data = bytearray(Path("a.npz").read_bytes())
    data[data.index(b"PK\x01\x02") + offset] ^= 0x80
    with refused(fault, "input.npz"):
        dumped(ArraySource(text_file("input.npz", bytes(data)), "x"))


def huge_hdf():
    with h5py.File("input", "w") as file:
        file["seqTags"], file["seqLengths"] = np.array([b"s"]), [[2**33, 0]]
        file.create_dataset("inputs", (2**33, 4), "f4", chunks=(1024, 4))
    return HDFReader("input")["s"]


def huge_npz():
    """Its checksum is right, so only the size of the member shows that the header is wrong."""
    member = io.BytesIO()
    np.save(member, np.zeros((10**3, 1), "f4"))
    with zipfile.ZipFile("input", "w") as archive:
        archive.writestr("s.npy", member.getvalue().replace(b"(1000, 1), }     ", b"(999999999, 9), }"))
    return dumped(ArraySource("input", "x"))


def huge_cache(content):
    return lambda: dumped(RasrFeatureSource(rasr.write_archive("input", [("s", content)])))


BAD_ENTRY = "segment 's': the entry is cut short or corrupt"


@pytest.mark.parametrize(
    ("use", "fault"),
    [
        (huge_hdf, "more than the file can hold"),
        (huge_npz, "needs 36000000092 bytes"),
        (huge_cache(struct.pack("<I", 2**32 - 1) + b"vector-f32"), BAD_ENTRY),
        (huge_cache(rasr.string("vector-f32") + struct.pack("<IIf", 2**32 - 1, 1, 0) + rasr.STAMP), BAD_ENTRY),
        (huge_cache(rasr.string("vector-f32") + struct.pack("<IIf", 1, 2**32 - 1, 0) + rasr.STAMP), BAD_ENTRY),
        (huge_cache(rasr.string("f32") + struct.pack("<I", 2**32 - 1)), BAD_ENTRY),
    ],
)
def test_a_length_field_allocates_nothing(use, fault):
    with tracing_memory():
        with refused(fault, "input"):
            use()
        assert tracemalloc.get_traced_memory()[1] < 20e6


def test_a_small_pickle_takes_little_memory():
    with tracing_memory():
        assert read_vocabulary(text_file("v.pkl", pickle.dumps({"a": 0}))).ids == {"a": 0}
        assert tracemalloc.get_traced_memory()[1] < 50e6


@pytest.mark.parametrize(
    ("writer", "marker", "offset", "damage", "fault"),
    [
        ("ours", b"GCOL", 16, bytes(16), "the heap at byte"),  # an item of size 0, on which HDF5 loops
        ("others", b"GCOL", 16, bytes(16), "the heap at byte"),
        (
            "ours",
            b".\0/targets/data/y\0",
            31,
            b"\xff\xff\xff",
            "the heap at byte",
        ),  # a mapping's rank, on which it crashes
        ("others", b"c/4", 0, b"\xe3", "is not UTF-8"),  # a tag that is not UTF-8
    ],
)
@pytest.mark.slow
def test_damaged_heaps(writer, marker, offset, damage, fault):
    """Found by fuzzing. In a process of its own, since a loop inside HDF5 cannot be interrupted."""
    data = bytearray(Path(hdf_files(writer)[0]).read_bytes())
    position = (data.rindex(marker) if marker == b"GCOL" else data.index(marker)) + offset
    data[position : position + len(damage)] = damage
    command = [sys.executable, "-m", "i6_hdf_recipes", "validate", text_file("input", bytes(data))]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (1, "")
    assert "fault: input" in done.stdout
    assert fault in done.stdout


def test_a_tag_that_cannot_be_stored_is_traced_to_its_file():
    """Found by fuzzing."""
    np.savez("a.npz", **{"a\nb": np.zeros(1)})
    with refused("cannot be stored", "a.npz"):
        dumped(ArraySource("a.npz", "x"))
