"""The targets and context-dependent priors of a factored hybrid model."""

from sisyphus import tk

from i6_hdf_recipes import ContextPriorsJob, FactoredHybridDumpNextGenHDFJob

from .common import register, sample


def py():
    job = FactoredHybridDumpNextGenHDFJob(
        sample("rasr/corpus/alignment.cache.bundle"),
        sample("rasr/corpus/lexicon.xml"),
        state_classes="word-end",
        features=sample("rasr/corpus/features.cache.bundle"),
        cart_tying=sample("rasr/corpus/state-tying.cart-like"),
    )
    priors = ContextPriorsJob(register("factored_hybrid", job).out_hdf_files)
    for path in (priors.out_left_prior, priors.out_center_prior, priors.out_right_prior):
        tk.register_output(f"factored_hybrid/{path.path}", path)
