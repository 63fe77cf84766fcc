from config.graph_tools import result

from i6_hdf_recipes.config.imports import OUR_CLASSES

result(OUR_CLASSES)
