"""Statistics over HDF files of any size, computed a block at a time."""

__all__ = [
    "CONTEXT_STREAMS",
    "ContextPriors",
    "FLOOR",
    "MeanVariance",
    "context_priors",
    "label_counts",
    "label_priors",
    "mean_variance",
    "posterior_priors",
    "write_log_priors",
]

from .estimates import (
    CONTEXT_STREAMS,
    FLOOR,
    ContextPriors,
    MeanVariance,
    context_priors,
    label_counts,
    label_priors,
    mean_variance,
    posterior_priors,
    write_log_priors,
)
