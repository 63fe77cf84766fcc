"""Writes zips as RETURNN's tool bliss-to-ogg-zip does."""

import gzip
import io
import os
import zipfile

import numpy as np
import soundfile

from tests.helpers import text_file

TEXTS = ["a b", "Tür 'zu' }, {", "", 'one\\two "three"\n']


def member(kind, number=0, rate=16000, channels=1):
    """``kind`` is a container, with an optional subtype after a space."""
    samples = np.random.default_rng(number).normal(0, 0.1, (2000 + 100 * number, channels))
    container, _, subtype = kind.partition(" ")
    soundfile.write(content := io.BytesIO(), samples, rate, subtype or None, format=container)
    return content.getvalue()


def write_zip(path, kinds, *, name=None, prefix=True, without=(), beside=False, write_list=None):
    """Each of ``kinds`` is what :func:`member` takes, the bytes of a member, or None for a missing one."""
    name = name or os.path.basename(path)[: -len(".zip")]
    entries = []
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{name}/", "")
        for number, kind in enumerate(kinds):
            file = f"{name}-{9 - number}.{kind.split()[0].lower() if isinstance(kind, str) else 'ogg'}"
            entry = {"text": TEXTS[number % 4], "file": file, "seq_name": f"{name}/{9 - number}", "duration": 99.0}
            entries.append({key: value for key, value in entry.items() if key not in without})
            if kind is not None:
                archive.writestr(f"{name}/" * prefix + file, member(kind, number) if isinstance(kind, str) else kind)
        text = write_list(entries) if write_list else "[\n" + "".join(f"{entry!r},\n" for entry in entries) + "]\n"
        if beside:
            text_file(os.path.join(os.path.dirname(path), f"{name}.txt.gz"), gzip.compress(text.encode()))
        else:
            archive.writestr(f"{name}.txt", text)
    return path


def stock_dataset(path, **audio):
    audio = {"features": "raw", "peak_normalization": False, **audio}
    return {"class": "OggZipDataset", "path": path, "audio": audio, "targets": None}
