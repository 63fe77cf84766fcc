"""Makes audio files as bytes, and decodes them. The files have no ending that would tell their format."""

import contextlib
import os
import struct
from pathlib import Path

import numpy as np
import soundfile

from i6_hdf_recipes.audio.recording import open_recording
from tests.helpers import text_file
from tests.sources.bliss.corpora import ffmpeg_file, sweep

SAMPLES = sweep(40_001)
ID3V1 = b"TAG" + bytes(125)
# It has 2**14 bytes of noise, as a picture would, in which some look like the start of an MP3 frame.
ID3V2 = b"ID3\3\0\0\0\1\0\0" + (b"\xff\xfb\x90\x64" + np.random.default_rng(0).bytes(252)) * 64


def saved(container, subtype=None, samples=SAMPLES, rate=16000):
    """Return the bytes that libsndfile writes."""
    soundfile.write("saved", samples, rate, subtype, format=container)
    return Path("saved").read_bytes()


def opened(content, name="file"):
    return contextlib.closing(open_recording(os.path.abspath(text_file(name, content))))


def decoded(content, name="file"):
    """Return the first channel as floats with the scale of int16, and the notes."""
    with opened(content, name) as recording:
        samples = recording.read(0, recording.length)[:, 0]
        return samples * (1.0 if samples.dtype == np.int16 else 32768.0), sorted(recording.notes)


def resembles(samples, original):
    return len(samples) == len(original) and np.corrcoef(samples, original)[0, 1] > 0.98


def with_sizes(wav, riff_size, data_size):
    return wav[:4] + struct.pack("<I", riff_size) + wav[8:40] + struct.pack("<I", data_size) + wav[44:]


def with_sample_count(flac, count):
    return flac[:22] + struct.pack(">I", count) + flac[26:]


def mp3(samples=SAMPLES, **options):
    content = bytearray(ffmpeg_file("saved", samples, "mp3", "libmp3lame", **{"id3v2_version": "0", **options}))
    if options.get("write_xing") != "0" and not options.get("piped"):
        # LAME delays the audio by 576 samples, but the FFmpeg of PyAV 19 states 47 in these 12 bits of the header.
        position = content.index(b"Info") + 141
        padding = int.from_bytes(content[position : position + 3], "big") & 0xFFF
        content[position : position + 3] = (576 << 12 | padding).to_bytes(3, "big")
    return bytes(content)
