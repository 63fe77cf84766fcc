"""Groups of jobs. Those in a group mean the same, and those in different groups do not."""

import os
import pathlib

import numpy as np
from config.graph_tools import result, sample

import i6_hdf_recipes as hdf
from i6_hdf_recipes import (
    DelayedCachedFile,
    DenseStream,
    DumpNextGenHDFJob,
    HDFSource,
    RasrAlignmentSource,
    RasrDumpNextGenHDFJob,
    RasrFeatureSource,
    Source,
    TransformedSource,
    VectorStream,
)

P, Q = sample("p"), sample("q")
R, D = RasrDumpNextGenHDFJob, DumpNextGenHDFJob


class Old(Source):
    streams = tags = read = None

    def __init__(self, path):
        self.path = path


old = Old(P)


class Old(Source):
    streams = tags = read = None

    def __init__(self, path, added=(1, 2)):
        self.path, self.added = path, added


class Mine(RasrFeatureSource):
    def __init__(self, caches, **options):
        super().__init__(caches, **options)


assert Mine(P, encoding="utf-8").arguments() == {"caches": [P]}


class Tied(RasrAlignmentSource):  # The parent has another use for the attribute "name".
    def __init__(self, caches, name):
        super().__init__(caches, sample(name))


class Coded(Source):
    streams = tags = read = None

    def __init__(self, dtype, cache=None):
        self.dtype, self.cache, self._derived = dtype, cache, os.urandom(8)


class Corpus(D):
    def __init__(self, parallel):
        super().__init__(RasrFeatureSource(parallel))


def typed(stream):
    return D(TransformedSource(HDFSource(P), np.testing.assert_equal, stream))


result(
    [
        [job._sis_id() for job in group]
        for group in [
            [
                R(P),
                R([P]),
                R((P,), None),
                R(DelayedCachedFile(P)),
                R(P, layout="nextgen", parallel=4),
                R(P, on_missing="error", label_dtype=np.int32, frame_tolerance=0.0, match_lengths=[]),
                R(P, match_lengths=None, encoding="UTF8"),
            ],
            [R(P, encoding="latin1"), R(P, encoding="latin-1")],
            [D(Tied(P, "cart"))],
            [D(Tied(P, "mono"))],
            [D(Coded("pcm")), D(Coded("pcm"))],
            [Corpus(P)],
            [Corpus(Q)],
            [R(P, label_dtype=dtype) for dtype in ("uint16", "u2", np.uint16, np.dtype("uint16"))],
            [R(P, num_shards=2), R(P, num_shards=2, parallel=1)],
            [R(P, frame_tolerance=None)],
            [R(P, layout="flat")],
            [R(features=P)],
            [R([P, Q]), R((P, Q)), R({2: Q, 1: P})],
            [R([Q, P])],
            [R({"a": P, "b": Q}), R({"b": [Q], "a": P}), R({"a": {1: P}, "b": Q})],
            [R("/x"), R(pathlib.Path("/x"))],
            [R(P, segments=[P, Q]), R(P, segments={2: Q, 1: P})],
            [D(RasrFeatureSource(P)), D([RasrFeatureSource((P,), name="features", encoding="utf-8")])],
            [D(RasrFeatureSource(P, name="other"))],
            [D(old), D(Old(P)), D(Old(P, [1, 2]))],
            [D(Old(P, [2, 1]))],
            [typed(DenseStream("x", 2)), typed([DenseStream("x", [2], np.float32)])],
            [typed(DenseStream("x", 2, "float64"))],
            [typed(VectorStream("x", 2))],
            [hdf.ConvertHDFJob(P), hdf.ConvertHDFJob([P], layout="flat")],
            [hdf.SmsWsjDumpHDFJob("s", P), hdf.SmsWsjDumpHDFJob("s", P, channels=0, frame_shift=80)],
        ]
    ]
)
