from config.graph_tools import ALIGNMENTS, CART, NumberJob, result, sample
from i6_core.util import MultiPath
from sisyphus import tk

from i6_hdf_recipes import RasrDumpNextGenHDFJob

caches = MultiPath("features.cache.$(TASK)", {n: sample(f"rasr/corpus/features.cache.{n}") for n in (2, 3, 1)})
features = RasrDumpNextGenHDFJob(features=caches)
labels = RasrDumpNextGenHDFJob(
    ALIGNMENTS, state_tying=CART, num_classes=NumberJob(100).out_number, segments=features.out_shard_segments
)
tk.register_output("report", labels.out_report)
result([features.out_hdf_files, labels.out_hdf_files])
