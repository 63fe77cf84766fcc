"""
Feeds damaged copies of sample files to the product. Anything but a result or an error that names the file is a find.

test_damage.py runs a few rounds. For more: python -m tests.fuzz SECONDS [KIND...]
"""

import faulthandler
import gzip
import itertools
import json
import os
import pickle
import random
import resource
import shutil
import sys
import tempfile
import time
import traceback
import warnings
from collections import OrderedDict
from pathlib import Path
from typing import Callable, NamedTuple

import numpy as np

import i6_hdf_recipes as hdf
from i6_hdf_recipes.sources.index import Scan
from i6_hdf_recipes.sources.text.vocabulary import read_vocabulary
from tests import rasr_writer
from tests.audio import recordings as audio
from tests.helpers import CART, CORPUS, RASR, SAMPLES, SPEECH, TEXT, text_file, write, write_old_nextgen, write_simple
from tests.sources.bliss.corpora import ffmpeg_file

NAME = "input"
SYNTAX = [*"{}[](),:;#'\"\\|-.e_09 \t\r\n\0\xa0\ufeff", "nan", "inf", "1e999", "9" * 30, "\\ud800", "\\x", "2-best"]
"""What means something in one of the text formats."""
SOUND_FORMATS = ("WAV", "RF64", "W64", "AIFF", "AU", "CAF", "NIST", "FLAC", "OGG", "MP3")
FFMPEG_FORMATS = {
    "ipod": "aac",
    "adts": "aac",
    "mpegts": "aac",
    "flv": "aac",
    "webm": "libopus",
    "ogg": "flac",
    "asf": "wmav2",
    "avi": "pcm_s16le",
}


def damage(data, draw):
    """Cuts the data, or changes a few of its bytes."""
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


def mistype(data, draw):
    """Inserts, removes or repeats a few characters, which reaches deeper into a text parser than random bytes."""
    for _ in range(draw.choice([1, 1, 2, 5])):
        start = draw.randrange(len(data) + 1)
        stop = start + draw.choice([0, 1, 1, 3, 20])
        data = data[:start] + draw.choice([draw.choice(SYNTAX).encode(), b"", data[start:stop] * 2]) + data[stop:]
    return data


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


def saved(*contents):
    return [text_file(f"sample{number}", content) for number, content in enumerate(contents)]


def vocabularies():
    ids = {"<s>": 0, "</s>": 0, "für": 2, "it's": 1}
    return saved(
        json.dumps(ids),
        json.dumps(list(ids)),
        repr(ids),
        "\n".join(ids),
        "".join(f"{token} {number}\n" for token, number in ids.items()),
        "<unk>\t0\n▁a\t-0\nb\t-2.5\n",
        b"(dp1\nS'a'\nI0\nsS'f\\xc3\\xbcr'\np3\nL1L\ns.",
        *(pickle.dumps(kind(ids), protocol) for kind in (dict, OrderedDict) for protocol in (0, 2, 4)),
    )


def search_outputs():
    n_best = {"c/1": [(-1.5, "word1 word2"), (-2e3, "it's ü")], "c/2": [(float("nan"), ""), (0, "word3")]}
    layers = "{\n'c/1': {'output': [\n(np.float32(-1.5), 'word1'),\n(float('-inf'), ('a '\n'b')),\n]},\n}\n"
    return saved(repr(n_best), json.dumps(n_best), layers, "# a\n{'c/1': 'word1 \\xfc', u'c/2': ''}")


def ctm_files():
    first, second = "rec00 1 0.100 0.250 word1 0.99\nrec00 A .4 .3 word2\n", "rec00 1 0.9 0.5 word3 1-best\n"
    comments = ";; <name> <track>\n;; train/rec00/1 (0-0.83005)\n", ";; train/rec00/2 (0.859375-1.59942) 1-best\n"
    return saved(first + second, comments[0] + first + comments[1] + second)


def recordings():
    """One file for each way in which audio is read or checked."""
    samples = audio.SAMPLES[:9000]
    sound = {name: audio.saved(name, samples=samples) for name in SOUND_FORMATS}
    mp3 = audio.mp3(samples)
    return saved(
        *sound.values(),
        *(ffmpeg_file("saved", samples, container, codec) for container, codec in FFMPEG_FORMATS.items()),
        audio.with_sizes(sound["WAV"], 0, 0) + b"LIST\4\0\0\0INFO" + audio.ID3V1,
        audio.saved("WAV", "IMA_ADPCM", samples),
        sound["OGG"] * 2,
        sound["FLAC"] * 2,
        bytes(100) + mp3,
        mp3 + audio.ID3V2 + mp3,
    )


def read_audio():
    recording = f'<recording name="r" audio="{NAME}"><segment/></recording>'
    return read_source(hdf.BlissAudioSource(text_file("corpus.xml", f'<corpus name="c">{recording}</corpus>')))


def read_column(column):
    return read_source(hdf.TextSource(column))


class Kind(NamedTuple):
    samples: Callable
    """Returns the paths of intact files."""
    use: Callable
    """Reads the damaged copy."""
    is_protected: bool = False
    """Whether a checksum rules out wrong values."""
    damages: tuple = (damage,)


TEXT_DAMAGES = (damage, mistype, mistype)
BPE = {"bpe_file": NAME, "vocab_file": TEXT / "bpe.vocab", "unknown_label": "<unk>"}
WORDS = {"vocab": SPEECH / "words.txt", "unknown": "[UNKNOWN]"}
KINDS = {
    "features": Kind(
        lambda: caches("features/*.cache", "archives/*.cache"),
        lambda: read_source(hdf.RasrFeatureSource(NAME)),
    ),
    "alignments": Kind(
        lambda: [*caches("alignments/*.cache"), *[many_alignments()] * 8],
        lambda: read_source(hdf.RasrAlignmentSource(NAME, CART, CORPUS / "allophones")),
    ),
    "corpus": Kind(
        lambda: [SPEECH / "corpus.xml", gzipped(SPEECH / "corpus.xml")],
        lambda: read_source(hdf.BlissSpeakerSource(NAME)),
    ),
    "lexicon": Kind(
        lambda: [CORPUS / "lexicon.xml"],
        lambda: read_source(hdf.BlissPhonemeSource(SPEECH / "corpus.xml", NAME)),
    ),
    "audio": Kind(recordings, read_audio),
    "npz": Kind(lambda: [SPEECH / "embeddings.npz"], lambda: read_source(hdf.ArraySource(NAME, "x"))),
    "zip": Kind(
        sms_wsj_zip,
        lambda: read_source(hdf.SmsWsjSource("cv_dev93", SAMPLES / "sms_wsj/sms_wsj/sms_wsj.json", zip_cache=NAME)),
        is_protected=True,
    ),
    "vocabulary": Kind(vocabularies, lambda: read_vocabulary(NAME), damages=TEXT_DAMAGES),
    "bpe_codes": Kind(
        lambda: [TEXT / "bpe.codes"],
        lambda: read_column(hdf.Subwords("x", TEXT / "train.en", BPE)),
        damages=TEXT_DAMAGES,
    ),
    "factors": Kind(
        lambda: [TEXT / "train.factored.de", gzipped(TEXT / "train.factored.de")],
        lambda: read_column(hdf.FactoredTokens(["x", "y"], NAME, [WORDS["vocab"]] * 2, unknown=WORDS["unknown"])),
        damages=TEXT_DAMAGES,
    ),
    "numbers": Kind(
        lambda: saved("1 2.0\n1e3 -9007199254740993\n"),
        lambda: read_column(hdf.Numbers("x", NAME, "vector", dtype="int64")),
        damages=TEXT_DAMAGES,
    ),
    "search_output": Kind(
        search_outputs, lambda: read_source(hdf.SearchOutputSource(NAME, **WORDS)), damages=TEXT_DAMAGES
    ),
    "ctm": Kind(
        ctm_files,
        lambda: read_source(hdf.CtmSource(NAME, SPEECH / "corpus.xml", frame_shift=0.01, **WORDS)),
        damages=TEXT_DAMAGES,
    ),
    "our_hdf": Kind(lambda: hdf_files("ours"), read_hdf, is_protected=True),
    "other_hdf": Kind(lambda: hdf_files("others"), read_hdf),
}


def fuzz(kind, seeds):
    """Yields for each seed whether the damage was refused. The damaged copy stays in the working directory."""
    samples, use, is_protected, damages = KINDS[kind]
    originals = [Path(sample).read_bytes() for sample in samples()]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", hdf.DataWarning)
        Path(NAME).write_bytes(originals[0])
        intact = use() if is_protected else None
        for seed in seeds:
            draw = random.Random(seed)
            os.remove(NAME)
            Path(NAME).write_bytes(damages[seed % len(damages)](draw.choice(originals), draw))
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
