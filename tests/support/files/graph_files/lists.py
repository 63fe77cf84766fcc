"""The forms in which i6_core gives the outputs of a job's tasks."""

from config.graph_tools import result, sample
from i6_core.corpus.segments import SegmentCorpusBySpeakerJob, SegmentCorpusJob
from i6_core.rasr.flow import FlagDependentFlowAttribute

from i6_hdf_recipes import DataError
from i6_hdf_recipes.support.files import as_list


def names(value):
    try:
        return [path.get_path().rsplit("/")[-1] for path in as_list(value)]
    except DataError as error:
        return str(error)


def attribute(**alternatives):
    return FlagDependentFlowAttribute("cache_mode", alternatives)


corpus, bundle = sample("speech/corpus.xml"), sample("a.bundle")
split = SegmentCorpusJob(corpus, 11)
both = attribute(task_dependent=split.out_segment_path, bundle=bundle)
result(
    {
        "lists": [names(split.out_single_segment_files), names(split.out_segment_path), names(both)],
        "bundle": names(attribute(task_dependent=sample("a.$(TASK)"), bundle=bundle)),
        "neither": names(attribute(other=bundle)),
        "iterations": names([both, both]),
        "speakers": names(SegmentCorpusBySpeakerJob(corpus).out_segment_path),
    }
)
