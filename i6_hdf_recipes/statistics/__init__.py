"""Statistics over HDF files of any size, computed a block at a time, and the priors of a network."""

__all__ = [
    "CONTEXT_STREAMS",
    "ContextPriors",
    "FLOOR",
    "MeanVariance",
    "context_priors",
    "label_counts",
    "label_priors",
    "mean_variance",
    "network_priors",
    "posterior_priors",
    "save_priors",
    "write_log_priors",
]

from .counts import CONTEXT_STREAMS, context_priors, label_counts, label_priors
from .moments import MeanVariance, mean_variance
from .network import network_priors
from .posteriors import posterior_priors
from .priors import FLOOR, ContextPriors, save_priors, write_log_priors
