"""How much of the dump of an OggZipDataset is serial, and what a few of its sequences cost."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path

import numpy as np
import soundfile

import i6_hdf_recipes as hdf
from i6_hdf_recipes.dump.plan import make_plan
from i6_hdf_recipes.dump.recipe import Recipe

from . import data
from .measure import Work, compare

SHARDS = 8


def ogg_zip(folder: Path, counts: dict[str, int]) -> None:
    """Both sides of a row are divided by the whole corpus, so a ratio of 50x is a share of 2%."""
    count = max(counts["feat"] // 10, SHARDS)
    # Raw samples are the cheapest to load, so the plan's share is the largest.
    dataset = {
        "class": "OggZipDataset",
        "path": write_zip(folder, count),
        "audio": {"features": "raw"},
        "targets": None,
    }
    source = hdf.ReturnnDatasetSource(dataset, streams=["data"])

    recipe = Recipe(source, None, SHARDS, "flat", None, "error", None)
    plan = Work(lambda out: make_plan(recipe, str(out)), count)
    whole = Work(lambda out: hdf.dump_hdf(source, out, num_shards=SHARDS, layout="flat"), count)
    compare(folder, "`OggZipDataset` into 8 shards: the plan", plan, "the whole dump", whole)

    wanted = folder / "wanted"
    wanted.write_text("".join(f"{data.tag(number)}\n" for number in (1, count // 2, count - 1)))
    few = Work(lambda out: hdf.dump_hdf(source, out, segments=wanted, layout="flat"), count)
    every = Work(lambda out: hdf.dump_hdf(source, out, layout="flat"), count)
    compare(folder, "`OggZipDataset`: 3 wanted tags", few, "all tags", every)


def write_zip(folder: Path, count: int) -> str:
    """Write segments of 2 to 8 seconds. A few are encoded and then repeated, since encoding is slow."""
    random, sample_rate, recordings = np.random.default_rng(0), 16_000, {}
    for seconds in range(2, 9):
        encoded = io.BytesIO()
        soundfile.write(encoded, random.normal(0, 0.1, seconds * sample_rate), sample_rate, format="ogg")
        recordings[seconds] = encoded.getvalue()
    entries = []
    with zipfile.ZipFile(folder / "corpus.zip", "w") as archive:
        for number, seconds in enumerate(random.choice(list(recordings), count).tolist()):
            archive.writestr(f"corpus/{number}.ogg", recordings[seconds])
            entries.append(
                {"seq_name": data.tag(number), "file": f"{number}.ogg", "text": "", "duration": 1.0 * seconds}
            )
        archive.writestr("corpus.txt", repr(entries))
    return str(folder / "corpus.zip")
