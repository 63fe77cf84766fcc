"""What the examples share."""

import os

from sisyphus import tk

SAMPLE_DATA = os.path.join(os.path.dirname(__file__), "..", "..", "sample_data")


def sample(name):
    """A sample file, with a hash that does not depend on where the clone lies."""
    return tk.Path(os.path.abspath(os.path.join(SAMPLE_DATA, name)), hash_overwrite=f"sample_data/{name}")


def register(folder, job):
    """Link a dump's shards and report into output/<folder>."""
    for path in (*job.out_hdf_files, job.out_segments, job.out_report):
        tk.register_output(f"{folder}/{path.path}", path)
    return job
