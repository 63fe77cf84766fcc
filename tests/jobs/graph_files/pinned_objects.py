"""Our classes and functions as users put them into a config, where Sisyphus hashes their module and name."""

import functools

from config.graph_tools import result
from sisyphus.tools import sis_hash

from i6_hdf_recipes import datasets, forward
from i6_hdf_recipes.datasets.batching import fast_batching

objects = {
    "FastHDFDataset": datasets.FastHDFDataset,
    "SmsWsjMixtureEarlyDataset": datasets.SmsWsjMixtureEarlyDataset,
    "SmsWsjMixtureEarlyAlignmentDataset": datasets.SmsWsjMixtureEarlyAlignmentDataset,
    "SmsWsjMixtureEarlyBpeDataset": datasets.SmsWsjMixtureEarlyBpeDataset,
    "fast_batching": fast_batching,
    "HDFForwardCallback": forward.HDFForwardCallback,
    "HDFForwardCallback with options": functools.partial(forward.HDFForwardCallback, path="out.hdf"),
    "forward_init_hook": forward.forward_init_hook,
    "forward_finish_hook": forward.forward_finish_hook,
    "dump_batch": forward.dump_batch,
}
result({name: sis_hash(value) for name, value in objects.items()})
