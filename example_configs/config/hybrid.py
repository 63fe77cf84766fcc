"""Features and a tied alignment for a hybrid model, with the priors and the feature statistics."""

from sisyphus import tk

from i6_hdf_recipes import LabelPriorsJob, MeanVarianceJob, RasrDumpNextGenHDFJob

from .common import register, sample


def dump_hybrid():
    return RasrDumpNextGenHDFJob(
        alignments=sample("rasr/corpus/alignment.cache.bundle"),
        features=sample("rasr/corpus/features.cache.bundle"),
        state_tying=sample("rasr/corpus/state-tying.cart-like"),
        allophones=sample("rasr/corpus/allophones"),
        num_shards=3,
    )


def py():
    job = register("hybrid", dump_hybrid())
    tk.register_output("hybrid/prior.xml", LabelPriorsJob(job.out_hdf_files).out_prior)
    tk.register_output("hybrid/mean.txt", MeanVarianceJob(job.out_hdf_files).out_mean)
