"""Old setups import their recipes with the prefix "recipe"."""

from config.graph_tools import ALIGNMENTS, CART, FEATURES, result
from recipe.i6_hdf_recipes import RasrDumpNextGenHDFJob

result(RasrDumpNextGenHDFJob(ALIGNMENTS, FEATURES, state_tying=CART).job_id())
