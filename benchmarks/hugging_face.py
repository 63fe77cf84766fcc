"""A corpus like Loquacious: Ogg bytes and text in Arrow files."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
import soundfile

import i6_hdf_recipes as hdf

from . import data
from .measure import Work, compare

FILES = 2
ROWS_PER_BATCH = 100
"""As ``datasets`` writes audio."""


def hugging_face(folder: Path, counts: dict[str, int]) -> None:
    import pyarrow as pa

    count = counts["feat"]
    files = write_arrow_files(folder, count)

    def read_tables(_: Path) -> None:
        for path in files:
            with pa.OSFile(path) as file:
                pa.ipc.open_stream(file).read_all().to_pydict()

    def read_batches(_: Path) -> None:
        """This reuses its memory, and so takes less time than writing the bytes anywhere."""
        for path in files:
            with pa.OSFile(path) as file:
                for batch in pa.ipc.open_stream(file):
                    batch.to_pydict()

    what = "Dumping Ogg audio and text from Arrow files"
    source = hdf.HuggingFaceSource(files, columns=["audio", "text"])
    ours = Work(lambda out: hdf.dump_hdf(source, out, layout="flat"), count)
    compare(folder, what, ours, "reading those columns with pyarrow", Work(read_tables, count))
    compare(folder, what, ours, "the same batch by batch, keeping nothing", Work(read_batches, count))


def write_arrow_files(folder: Path, count: int) -> list[str]:
    """Write utterances of about 12 s. A few are encoded and then repeated, since encoding is slow."""
    import pyarrow as pa

    random, recordings = np.random.default_rng(0), []
    for seconds in (10, 12, 14):
        encoded = io.BytesIO()
        soundfile.write(encoded, random.normal(0, 0.1, seconds * 16_000), 16_000, format="ogg")
        recordings.append({"bytes": encoded.getvalue(), "path": None})
    schema = pa.schema({"id": "string", "audio": pa.struct({"bytes": "binary", "path": "string"}), "text": "string"})
    files = [str(folder / f"data-{number}.arrow") for number in range(FILES)]
    for path, numbers in zip(files, np.array_split(np.arange(count), FILES)):
        rows = [{"id": data.tag(n), "audio": recordings[n % 3], "text": "a few words " * 12} for n in numbers.tolist()]
        with pa.ipc.new_stream(path, schema) as writer:
            writer.write_table(pa.Table.from_pylist(rows, schema), ROWS_PER_BATCH)
    return files
