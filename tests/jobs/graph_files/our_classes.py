from config.graph_tools import result

from i6_hdf_recipes.jobs.config import OUR_CLASSES

result(OUR_CLASSES)
