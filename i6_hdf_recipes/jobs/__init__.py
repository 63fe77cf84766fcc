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
    "NetworkPriorsJob",
    "PosteriorPriorsJob",
    "RasrDumpNextGenHDFJob",
    "ReturnnDatasetDumpHDFJob",
    "SmsWsjDumpHDFJob",
    "TextDumpHDFJob",
]

from .bliss import BlissAudioDumpHDFJob, BlissPhonemeDumpHDFJob, BlissSpeakerDumpHDFJob, BlissWordDumpHDFJob
from .convert import ArrayDumpHDFJob, ConvertHDFJob, DurationDumpHDFJob, ReturnnDatasetDumpHDFJob
from .dump import DumpHDFJob, DumpNextGenHDFJob
from .network_priors import NetworkPriorsJob
from .rasr import FactoredHybridDumpNextGenHDFJob, RasrDumpNextGenHDFJob
from .sms_wsj import SmsWsjDumpHDFJob
from .statistics import ContextPriorsJob, LabelPriorsJob, MeanVarianceJob, PosteriorPriorsJob
from .text import TextDumpHDFJob
