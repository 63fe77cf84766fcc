"""Which options of a dataset get cached, and what a wrong setting gives."""

from config.graph_tools import CART, message_of, result
from sisyphus import gs, tk

from i6_hdf_recipes import DelayedCachedFile, cache_dataset_files

dataset = {
    "files": [CART],
    "path": tk.Path("/"),
    "sprintTrainerExecPath": CART,
    "cache_dir": CART,
    "dim": tk.Variable("/dim"),
    "inner": {"files": [CART], "get_sub_epoch_dataset": None},
}
wrapped = cache_dataset_files(dataset)
values = {**wrapped, "files": wrapped["files"][0], "inner": wrapped["inner"]["files"][0]}
cached = [key for key, value in values.items() if key != "dim" and "CachedFile" in repr(value.get())]
types = [type(dataset["files"][0]).__name__, type(wrapped["dim"]).__name__]
gs.HDF_FILE_CACHING = "false"
messages = {"setting": message_of(wrapped["files"][0].get), "number": message_of(lambda: DelayedCachedFile(3))}
result([cached, types, messages])
