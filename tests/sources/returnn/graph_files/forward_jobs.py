"""Forward passes as dump jobs and as i6_core's own job. The test has written the files that they read."""

import functools
import os
import sys

import returnn
from config.graph_tools import SETUP, result
from i6_core.returnn import CodeWrapper, PtCheckpoint, ReturnnConfig, ReturnnConfigV2, ReturnnForwardJobV2
from i6_core.serialization import Collection, PartialImport
from sisyphus import gs, tk

from i6_hdf_recipes import DumpHDFJob, HDFData, LoadPackage, ReturnnForwardSource
from i6_hdf_recipes.forward import HDFForwardCallback

with open(f"{SETUP}/model.config") as file:
    MODEL = file.read()
DOUBLE = """
def double(sequence, **_):
    sequence.data["features"].raw_tensor = 2 * sequence.data["features"].raw_tensor
    return sequence
"""
FOR_A_TRAINING = "torch_dataloader_opts, torch_distributed = {'num_workers': 2}, {}"
NOTE_THREADS = f"""
def get_model(*, make=get_model, **_):
    with open("{SETUP}/threads", "w") as file:
        file.write(str(__import__("torch").get_num_threads()))
    return make()
"""
DIE_ONCE = f"""
def forward_step(*, extern_data, step=forward_step, **options):
    tags = list(extern_data["seq_tag"].raw_tensor)
    if "c/c" in tags and not os.path.exists("{SETUP}/killed"):
        open("{SETUP}/killed", "w").close()
        os.kill(os.getpid(), 9)
    with open("{SETUP}/seen", "a") as file:
        print(*tags, file=file)
    step(extern_data=extern_data, **options)
"""

# The installed RETURNN has no rnn.py.
os.makedirs(f"{SETUP}/root", exist_ok=True)
with open(f"{SETUP}/root/rnn.py", "w") as file:
    file.write("from returnn.__main__ import main\n\nif __name__ == '__main__':\n    main()\n")
if not os.path.exists(f"{SETUP}/root/returnn"):
    os.symlink(os.path.dirname(returnn.__file__), f"{SETUP}/root/returnn")
ROOT = tk.Path(f"{SETUP}/root", hash_overwrite="root")
CHECKPOINT = PtCheckpoint(tk.Path(f"{SETUP}/model.pt", hash_overwrite="model"))
FEATURES = HDFData([tk.Path(f"{SETUP}/features.hdf", hash_overwrite="features")]).dataset()


def dump(config, dataset, num_shards=1, cpu=1, **options):
    source = ReturnnForwardSource(config, dataset, checkpoint=CHECKPOINT, device="cpu", **options)
    job = DumpHDFJob(source, num_shards=num_shards)
    job.rqmt["cpu"] = cpu
    return job.out_hdf_files


def forward(config):
    job = ReturnnForwardJobV2(
        model_checkpoint=CHECKPOINT,
        returnn_config=config,
        output_files=["out.hdf"],
        device="cpu",
        cpu_rqmt=1,
        returnn_root=ROOT,
        returnn_python_exe=tk.Path(gs.RETURNN_PYTHON_EXE),
    )
    return [job.out_files["out.hdf"]]


callback = PartialImport(
    code_object_path="i6_hdf_recipes.forward.HDFForwardCallback",
    unhashed_package_root=None,
    hashed_arguments={"path": "out.hdf", "outputs": ["labels"], "dtypes": {"labels": "uint8"}},
    unhashed_arguments={},
    import_as="forward_callback",
)
instance = HDFForwardCallback("out.hdf", outputs=["labels"])
doubled = {"class": "PostprocessingDataset", "dataset": FEATURES, "map_seq": CodeWrapper("double")}
files = {
    "v1": dump(
        ReturnnConfig({}, python_epilog=[MODEL, "import os", "batch_size = 1000", DIE_ONCE]),
        FEATURES,
        num_shards=2,
        streams=["states", "labels"],
        returnn_root=ROOT,
    ),
    # This one gets a Python that starts from scratch, and a worker to which the config's function must be pickled.
    "v2": dump(
        ReturnnConfigV2(
            {"forward_callback": functools.partial(HDFForwardCallback, "unused.hdf", outputs=["states"])},
            python_epilog=[MODEL, DOUBLE, NOTE_THREADS, FOR_A_TRAINING],
        ),
        doubled,
        cpu=2,
        returnn_python_exe=tk.Path(sys.executable),
    ),
    "callback": forward(
        ReturnnConfig({"forward_data": FEATURES}, python_epilog=[MODEL, Collection([LoadPackage(), callback])])
    ),
    "callback_v2": forward(
        ReturnnConfigV2({"forward_data": FEATURES, "forward_callback": instance}, python_epilog=MODEL)
    ),
}
for name, paths in files.items():
    for number, path in enumerate(paths):
        tk.register_output(f"{name}/{number}", path)
result(files)
