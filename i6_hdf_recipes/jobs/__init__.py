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
    "HDFData",
    "LabelPriorsJob",
    "LoadPackage",
    "MeanVarianceJob",
    "NetworkPriorsJob",
    "PosteriorPriorsJob",
    "RasrDumpNextGenHDFJob",
    "ReturnnDatasetDumpHDFJob",
    "SmsWsjDumpHDFJob",
    "TextDumpHDFJob",
    "batching_function",
    "dataset_class",
    "meta_dataset",
    "meta_extern_data",
]

from .bliss import BlissAudioDumpHDFJob, BlissPhonemeDumpHDFJob, BlissSpeakerDumpHDFJob, BlissWordDumpHDFJob
from .config import LoadPackage, batching_function, dataset_class
from .convert import ArrayDumpHDFJob, ConvertHDFJob, DurationDumpHDFJob, ReturnnDatasetDumpHDFJob
from .data import HDFData
from .dump import DumpHDFJob, DumpNextGenHDFJob
from .meta import meta_dataset, meta_extern_data
from .network_priors import NetworkPriorsJob
from .rasr import FactoredHybridDumpNextGenHDFJob, RasrDumpNextGenHDFJob
from .sms_wsj import SmsWsjDumpHDFJob
from .statistics import ContextPriorsJob, LabelPriorsJob, MeanVarianceJob, PosteriorPriorsJob
from .text import TextDumpHDFJob
