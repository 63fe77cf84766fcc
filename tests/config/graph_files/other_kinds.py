"""Configs for streams with two variable axes, and for strings. They are written at once, since the files exist."""

from config.graph_tools import message_of, own_file, result
from i6_core.returnn.config import ReturnnConfig

from i6_hdf_recipes import HDFData, batching_function

ours, theirs = HDFData(own_file("ours.hdf")), own_file("theirs.hdf")
cases = {
    "ours": (ours, "fast"),
    "ours_hdf": (ours, "hdf"),
    "restored": (HDFData(theirs, restore_shapes=True), "fast"),
    "mixed": (HDFData(theirs, restore_shapes=True).join(HDFData(theirs).select("data").rename({"data": "x"})), "fast"),
    "strings": (HDFData(own_file("strings.hdf")).select("text"), "fast"),
}
for name, (data, reader) in cases.items():
    entries = {"train": data.dataset(reader), "extern_data": data.extern_data(reader)}
    ReturnnConfig(entries, black_formatting=False).write(f"{name}.config")
ReturnnConfig({"torch_batching": batching_function()}, black_formatting=False).write("batching.config")
result(message_of(ours.extern_data("hdf", same_time=[["attention", "frames"]]).get))
