"""
Feeds damaged copies of sample files to the product. Anything but a result or an error that names the file is a find.

test_damage.py runs a few rounds. For more: python -m tests.fuzz SECONDS [KIND...]
"""

import faulthandler
import gzip
import itertools
import os
import random
import resource
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

import numpy as np

import i6_hdf_recipes as hdf
from i6_hdf_recipes.sources.index import Scan
from tests import rasr_writer
from tests.helpers import CART, CORPUS, RASR, SAMPLES, SPEECH, write, write_old_nextgen, write_simple

NAME = "damaged"


def damage(data, draw):
    data = bytearray(data)
    for _ in range(draw.choice([1, 1, 1, 2, 5])):
        # Structure lies near the ends, and among the bytes that are not zero.
        at = draw.choice(
            [draw.randrange(len(data)), draw.randrange(min(len(data), 200)), max(len(data) - draw.randrange(1, 300), 0)]
        )
        at = draw.choice([at, next((n for n in range(at, len(data)) if data[n]), at)])
        way = draw.randrange(6)
        if way == 0:
            return bytes(data[:at])
        if way == 1:
            data[at : at + 4] = draw.choice([b"\xff\xff\xff\xff", b"\xff\xff\xff\x7f", b"\0\0\0\0", b"\0\0\0\x80"])
        elif way == 2:
            data[at] = draw.randrange(256)
        else:
            data[at] ^= 1 << draw.randrange(8)
    return bytes(data)


def read_source(source):
    """What a dump would write, without the cost of writing it."""
    index = source.index(Scan("."))
    return [{name: rows.values.tobytes() for name, rows in block.data.items()} for block in source.blocks(index)]


def read_hdf():
    faults = hdf.validate(NAME)
    assert all(NAME in fault for fault in faults), faults
    with hdf.HDFReader(NAME) as reader:
        reader.verify()
        return [(tag, {name: array.tobytes() for name, array in data.items()}) for tag, data in reader.items()]


def hdf_files(kind):
    sequences = {f"c/{n}": {"x": np.full((n * 9, 20), n, "f4"), "y": np.arange(n * 9) % 5} for n in range(1, 5)}
    streams = [hdf.DenseStream("x", 20), hdf.SparseStream("y", labels="abcde")]
    if kind == "ours":
        return [write(f"{c}.hdf", streams, sequences, hdf.NextGenHDFWriter, compression=c) for c in (None, "gzip")]
    simple = write_simple("simple.hdf", {tag: {"data": data["x"]} for tag, data in sequences.items()}, 20, 2)
    return [simple, write_old_nextgen("old.hdf", sequences, {"x": "feature_sequence", "y": "sparse"})]


def many_alignments():
    """Enough for the lock-step decoder."""
    states = dict(enumerate(line.split()[0] for line in CART.read_text().splitlines()))
    entries = [(f"s{n}", rasr_writer.alignment_entry([0, 0, n, 200, 300, 300], name_of=states.get)) for n in range(14)]
    return rasr_writer.write_archive("many", entries)


def sms_wsj_zip():
    corpus = SAMPLES / "sms_wsj/sms_wsj"
    return [
        shutil.make_archive(
            "corpus",
            "zip",
            shutil.copytree(
                corpus, "part", ignore=shutil.ignore_patterns("train*", "tail", "noise", "*source", "rirs", "wsj*")
            ),
        )
    ]


def gzipped(path):
    Path("gzipped").write_bytes(gzip.compress(path.read_bytes()))
    return "gzipped"


def caches(*patterns):
    return sorted(path for pattern in patterns for path in RASR.glob(pattern))


# Per kind: the samples, how to read the damaged copy, and whether a checksum rules out wrong values.
KINDS = {
    "features": (
        lambda: caches("features/*.cache", "archives/*.cache"),
        lambda: read_source(hdf.RasrFeatureSource(NAME)),
        False,
    ),
    "alignments": (
        lambda: [*caches("alignments/*.cache"), *[many_alignments()] * 8],
        lambda: read_source(hdf.RasrAlignmentSource(NAME, CART, CORPUS / "allophones")),
        False,
    ),
    "corpus": (
        lambda: [SPEECH / "corpus.xml", gzipped(SPEECH / "corpus.xml")],
        lambda: read_source(hdf.BlissSpeakerSource(NAME)),
        False,
    ),
    "lexicon": (
        lambda: [CORPUS / "lexicon.xml"],
        lambda: read_source(hdf.BlissPhonemeSource(SPEECH / "corpus.xml", NAME)),
        False,
    ),
    "npz": (lambda: [SPEECH / "embeddings.npz"], lambda: read_source(hdf.ArraySource(NAME, "x")), False),
    "zip": (
        sms_wsj_zip,
        lambda: read_source(hdf.SmsWsjSource("cv_dev93", SAMPLES / "sms_wsj/sms_wsj/sms_wsj.json", zip_cache=NAME)),
        True,
    ),
    "our_hdf": (lambda: hdf_files("ours"), read_hdf, True),
    "other_hdf": (lambda: hdf_files("others"), read_hdf, False),
}


def fuzz(kind, seeds):
    """Yields for each seed whether the damage was refused. The damaged copy stays in the working directory."""
    samples, use, is_protected = KINDS[kind]
    originals = [Path(sample).read_bytes() for sample in samples()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hdf.DataWarning)
        Path(NAME).write_bytes(originals[0])
        intact = use() if is_protected else None
        for seed in seeds:
            draw = random.Random(seed)
            os.remove(NAME)
            Path(NAME).write_bytes(damage(draw.choice(originals), draw))
            try:
                result = use()
            except hdf.DataError as error:
                assert NAME in str(error), f"seed {seed}: {error}"
                yield True
            else:
                assert not is_protected or result == intact, f"seed {seed}: wrong values"
                yield False


def main(seconds, *kinds):
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    for kind in kinds or KINDS:
        os.chdir(tempfile.mkdtemp(prefix=f"fuzz-{kind}-"))
        first, end, rounds = random.randrange(2**32), time.monotonic() + float(seconds), 0
        try:
            for _ in fuzz(kind, itertools.count(first)):
                rounds += 1
                faulthandler.dump_traceback_later(10, exit=True)  # a hang
                if time.monotonic() > end:
                    break
        except Exception:
            print(f"{kind}: a find, kept in {os.getcwd()}\n{traceback.format_exc(-3)}")
        else:
            shutil.rmtree(os.getcwd())
        faulthandler.cancel_dump_traceback_later()
        print(f"{kind}: {rounds} rounds", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
