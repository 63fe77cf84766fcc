"""The Sisyphus jobs. A job's module and class name are part of its id, so none may move."""

__all__ = [
    "ArrayDumpHDFJob",
    "BlissAudioDumpHDFJob",
    "BlissPhonemeDumpHDFJob",
    "BlissSpeakerDumpHDFJob",
    "BlissWordDumpHDFJob",
    "ContextPriorsJob",
    "ConvertHDFJob",
    "DumpHDFJob",
    "DumpNextGenHDFJob",
    "DurationDumpHDFJob",
    "FactoredHybridDumpNextGenHDFJob",
    "LabelPriorsJob",
    "MeanVarianceJob",
    "PosteriorPriorsJob",
    "RasrDumpNextGenHDFJob",
    "ReturnnDatasetDumpHDFJob",
    "SmsWsjDumpHDFJob",
    "TextDumpHDFJob",
    "dataset_class",
    "meta_dataset",
    "meta_extern_data",
]

from .bliss import BlissAudioDumpHDFJob, BlissPhonemeDumpHDFJob, BlissSpeakerDumpHDFJob, BlissWordDumpHDFJob
from .config import dataset_class
from .convert import ArrayDumpHDFJob, ConvertHDFJob, DurationDumpHDFJob, ReturnnDatasetDumpHDFJob
from .dump import DumpHDFJob, DumpNextGenHDFJob
from .meta import meta_dataset, meta_extern_data
from .rasr import FactoredHybridDumpNextGenHDFJob, RasrDumpNextGenHDFJob
from .sms_wsj import SmsWsjDumpHDFJob
from .statistics import ContextPriorsJob, LabelPriorsJob, MeanVarianceJob, PosteriorPriorsJob
from .text import TextDumpHDFJob
