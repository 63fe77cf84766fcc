import functools

from config.graph_tools import ALIGNMENTS, CART, FEATURES, message_of, result

import i6_hdf_recipes as hdf
from i6_hdf_recipes import RasrDumpNextGenHDFJob


def nested():
    def function(tag, data):
        return data

    return function


def disguised():
    return functools.wraps(nested)(nested())


job = RasrDumpNextGenHDFJob(features=FEATURES)
mistakes = {
    "no inputs": RasrDumpNextGenHDFJob,
    "option": lambda: RasrDumpNextGenHDFJob(features=FEATURES, num_shard=2),
    "option of a source": lambda: hdf.SmsWsjDumpHDFJob("train", CART, chanels=2),
    "tying of no stream": lambda: RasrDumpNextGenHDFJob({"cart": ALIGNMENTS}, state_tying={"typo": CART}),
    "iterator": lambda: RasrDumpNextGenHDFJob(features=iter([FEATURES])),
    "nested function": lambda: hdf.ConvertHDFJob(CART, function=nested()),
    "disguised function": lambda: hdf.ConvertHDFJob(CART, function=disguised()),
    "function in a source": lambda: hdf.DumpHDFJob(hdf.TransformedSource(hdf.HDFSource(CART), nested())),
    "dataset class": lambda: hdf.dataset_class("FastHdfDataset"),
    "layout": lambda: hdf.ConvertHDFJob(CART).dataset("nextgen"),
    "one name twice": lambda: hdf.meta_dataset([job, job]),
    "no jobs": lambda: hdf.meta_dataset([]),
    "stream of no job": lambda: hdf.meta_extern_data([job], streams=["classes"]),
}
result({case: message_of(mistake) for case, mistake in mistakes.items()})
