"""Jobs whose vocabulary has an encoding. The ids in each group must agree."""

import os
from pathlib import Path

from config.graph_tools import result, sample

from i6_hdf_recipes import TextDumpHDFJob, TextFile, Tokens

VOCAB = sample("text/vocab.de.txt")


def job(vocab, **options):
    return TextDumpHDFJob(Tokens("x", sample("text/train.de"), vocab, **options))


alike = [
    [job(VOCAB), job(VOCAB, encoding=None)],
    [job(VOCAB, encoding="latin2"), job(VOCAB, encoding="ISO-8859-2")],
    [job(TextFile(VOCAB, "latin2")), job(TextFile(VOCAB, "ISO-8859-2"))],
    [job(TextFile(VOCAB, "latin1"))],
    [job(TextFile("/words", "latin1")), job(TextFile(Path("/words"), "latin1"))],
]
result(
    {
        "alike": [[member.job_id() for member in group] for group in alike],
        "inputs": sorted(os.path.basename(path.get_path()) for path in alike[2][0]._sis_inputs),
    }
)
