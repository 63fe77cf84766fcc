"""Writes the small corpora, lexicons and recordings of these tests."""

import gzip
import os
from pathlib import Path

import av
import numpy as np
import soundfile

from tests.helpers import text_file

RAMP = np.arange(1000, dtype=np.int16)

NESTED = """<corpus name="top">
  <speaker-description name="zoe"/><speaker-description name="al"/>
  <speaker name="zoe"/>
  <subcorpus name="sub"><speaker name="al"/><include file="part.xml.gz"/></subcorpus>
  <recording name="r"><segment name="2"><orth/></segment><segment><orth> word0 </orth></segment></recording>
</corpus>"""
PART = """<corpus name="unused"><recording name="r">
  <segment name="a"><speaker name="ü"/><orth>word3
     <noise>[NOISE]</noise> word0</orth></segment>
  <segment name="b"><orth>word5</orth></segment>
</recording></corpus>"""


def corpus(*recordings):
    """Write a corpus from pairs of an audio file and the XML of its segments. The tags are c/r0/1 and so on."""
    body = "".join(
        f'<recording name="r{number}" audio="{audio}">{segments}</recording>'
        for number, (audio, segments) in enumerate(recordings)
    )
    return text_file("corpus.xml", f'<corpus name="c">{body}</corpus>')


def transcribed(*orths):
    """Write a corpus with one segment for each transcription."""
    return corpus(("a.wav", "".join(f"<segment><orth>{orth}</orth></segment>" for orth in orths)))


def nested_corpus():
    """Write a corpus with a subcorpus and a gzipped include, outside the working directory."""
    os.mkdir("folder")
    text_file("folder/part.xml.gz", gzip.compress(PART.encode()))
    return text_file("folder/corpus.xml", NESTED)


def lexicon(*lemmata, phonemes="abcde"):
    """Write a lexicon from pairs of a spelling and a pronunciation."""
    inventory = "".join(f"<phoneme><symbol>{symbol}</symbol></phoneme>" for symbol in phonemes)
    body = "".join(f"<lemma><orth>{orth}</orth><phon>{phon}</phon></lemma>" for orth, phon in lemmata)
    return text_file("lexicon.xml", f"<lexicon><phoneme-inventory>{inventory}</phoneme-inventory>{body}</lexicon>")


def wav(name, samples, rate=16000, subtype="PCM_16"):
    soundfile.write(name, samples, rate, subtype)
    return name


def sweep(count):
    """Return int16 samples whose pitch rises, so that no shifted copy resembles them."""
    return np.rint(12000 * np.sin(np.arange(count) / 8 + np.arange(count) ** 2 / 4e5)).astype(np.int16)


class _Pipe:
    """A file in which a writer cannot go back."""

    def __init__(self, file):
        self.write = file.write


def ffmpeg_file(name, samples, container, codec, *, piped=False, rate=16000, bit_rate=64000, retime=None, **options):
    """Encode int16 samples with FFmpeg. Return the bytes of the file. ``retime`` gives a packet's new time or None."""
    with open(name, "wb") as file, av.open(_Pipe(file) if piped else name, "w", container, options=options) as output:
        stream = output.add_stream(codec, rate=rate, layout="mono", bit_rate=bit_rate)
        packets = []
        for start in range(0, len(samples), 1024):  # A PCM packet is as long as the frame that it comes from.
            frame = av.AudioFrame.from_ndarray(samples[None, start : start + 1024], format="s16", layout="mono")
            frame.sample_rate, frame.pts = rate, start
            packets += stream.encode(frame)
        for packet in [*packets, *stream.encode(None)]:
            if retime is not None:
                seconds = retime(float(packet.pts * packet.time_base))
                if seconds is None:
                    continue
                packet.pts = packet.dts = round(seconds / packet.time_base)
            output.mux(packet)
    return Path(name).read_bytes()
