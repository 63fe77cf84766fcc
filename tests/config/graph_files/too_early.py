"""What delayed entries do before their job has run."""

from config.graph_tools import FEATURES, message_of, result, sample

from i6_hdf_recipes import ConvertHDFJob, HDFData, RasrDumpNextGenHDFJob, meta_dataset

named, unnamed = RasrDumpNextGenHDFJob(features=FEATURES), ConvertHDFJob(sample("p"))
dim = named.extern_data()["features"]["dim"]
printed = [str(named.extern_data()), str(unnamed.extern_data()), str(dim), str(named.dataset()["sort_by"])]
messages = {
    "loop": message_of(lambda: list(unnamed.extern_data())),
    "unpack": message_of(lambda: {**unnamed.extern_data()}),
    "items": message_of(lambda: unnamed.extern_data().items()),
    "values": message_of(lambda: unnamed.extern_data().values()),
    "folder": message_of(lambda: HDFData(sample("speech")).dataset("hdf")),
    "in": message_of(lambda: "x" in unnamed.extern_data()),
    "loop over an entry": message_of(lambda: list(unnamed.extern_data()["x"])),
    "f-string": message_of(lambda: f"model-{dim}"),
    "get": message_of(dim.get),
}
result([printed, messages, dim.fallback(7).get(), meta_dataset([named, unnamed])["class"]])
