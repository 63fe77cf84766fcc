"""Writes configs that need this package in the trainer's Python."""

from config.graph_tools import own_file, result
from i6_core.returnn.config import ReturnnConfig, ReturnnConfigV2
from i6_core.serialization import Collection, Import, PartialImport
from sisyphus.tools import sis_hash

from i6_hdf_recipes import DenseStream, HDFData, LoadPackage

data = HDFData(own_file("a.hdf")).join(HDFData(own_file("a.hdf")).rename({"x": "y"}))
entries = {
    "train": data.dataset(),
    "dev": {"class": "MultiProcDataset", "dataset": data.dataset("hdf"), "num_workers": 1, "buffer_size": 2},
}
ReturnnConfig(entries, black_formatting=False).write("datasets.config")
ReturnnConfigV2({"train": data.dataset()}, black_formatting=False).write("v2.config")

imports = [
    Import("i6_hdf_recipes.HDFReader"),
    PartialImport(
        code_object_path="i6_hdf_recipes.HDFWriter",
        unhashed_package_root=None,
        hashed_arguments={"streams": [DenseStream("x", 2, "float16")]},
        unhashed_arguments={},
    ),
    PartialImport(
        code_object_path="i6_hdf_recipes.forward.HDFForwardCallback",
        import_as="forward_callback",
        unhashed_package_root=None,
        hashed_arguments={"path": "out.hdf"},
        unhashed_arguments={},
    ),
]
epilog = Collection([LoadPackage(), *imports])
assert sis_hash(epilog) == sis_hash(Collection(imports))
ReturnnConfig({}, python_epilog=[epilog]).write("imports.config")
result(None)
