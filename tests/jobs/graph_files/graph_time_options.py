"""What a dump job makes of its options while the graph is built."""

from config.graph_tools import CART, FEATURES, message_of, result, sample
from i6_core.corpus import SegmentCorpusBySpeakerJob
from i6_core.rasr import FlagDependentFlowAttribute
from i6_core.util import MultiPath

import i6_hdf_recipes as hdf


class OnGpu(hdf.RasrFeatureSource):
    def write_task_rqmt(self):
        return {"gpu": 1}


def asked(job):
    return [[task.rqmt()[key] for key in ("cpu", "mem", "time")] for task in job.tasks()][:2]


plain = hdf.RasrDumpNextGenHDFJob(features=FEATURES)
default_rqmts = [asked(plain)]
plain.rqmt["mem"] = 12
default_rqmts += [asked(plain), asked(hdf.DumpHDFJob(hdf.DurationSource(hdf.HDFSource(CART))))]

large = hdf.DumpHDFJob(hdf.DurationSource(OnGpu(FEATURES)))
large.rqmt = {"cpu": 16, "mem": 200, "time": 24}

by_task = {number: sample(f"rasr/corpus/alignment.cache.{number}") for number in (2, 1, 3)}
flag_dependent = FlagDependentFlowAttribute(
    "cache_mode", {"task_dependent": MultiPath("alignment.cache.$(TASK)", by_task), "bundle": sample("other.bundle")}
)
jobs = [hdf.RasrDumpNextGenHDFJob(caches, state_tying=CART) for caches in (by_task, flag_dependent)]
listed = hdf.RasrDumpNextGenHDFJob([by_task[number] for number in (1, 2, 3)], state_tying=CART)
by_speaker = SegmentCorpusBySpeakerJob(sample("speech/corpus.xml")).out_segment_path

result(
    {
        "default_rqmts": default_rqmts,
        "rqmts": [task.rqmt() for task in large.tasks()],
        "same_jobs": [job is listed for job in jobs],
        "names": listed.recipe.stream_names(),
        "num_shards": len(listed.out_hdf_files),
        "data": message_of(lambda: hdf.RasrDumpNextGenHDFJob(features={"data": FEATURES})),
        "by_speaker": message_of(lambda: hdf.RasrDumpNextGenHDFJob(features=FEATURES, segments=by_speaker)),
    }
)
