"""New dumps from existing HDF files and from a RETURNN dataset."""

import numpy as np
from sisyphus import tk

import i6_hdf_recipes as hdf

from .common import register
from .hybrid import dump_hybrid

SILENCE = 56


def speech_posteriors(tag, data):
    is_speech = data["classes"] != SILENCE
    return {"posteriors": np.stack([~is_speech, is_speech], axis=1)}


def py():
    files = dump_hybrid().out_hdf_files
    register("conversions/merged", hdf.ConvertHDFJob(files, rename_tags={"train/": "all/"}, compression="gzip"))
    register("conversions/durations", hdf.DurationDumpHDFJob(files, "classes"))

    dataset = {"class": "HDFDataset", "files": files, "seq_ordering": "sorted"}
    register("conversions/sorted", hdf.ReturnnDatasetDumpHDFJob(dataset, num_shards=2))

    job = hdf.ConvertHDFJob(files, function=speech_posteriors, function_streams=hdf.DenseStream("posteriors", dim=2))
    priors = hdf.PosteriorPriorsJob(register("conversions/speech", job).out_hdf_files, "posteriors")
    tk.register_output("conversions/speech/prior.xml", priors.out_prior)
