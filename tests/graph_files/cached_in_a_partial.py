import functools

from config.graph_tools import result
from i6_core.returnn.config import ReturnnConfigV2
from returnn.config import Config
from sisyphus import tk

from i6_hdf_recipes import DelayedCachedFile

ReturnnConfigV2({"f": functools.partial(list, [DelayedCachedFile(tk.Path("/a.hdf"))])}).write("returnn.config")
config = Config()
config.load_file("returnn.config")
result(config.typed_value("f")())
