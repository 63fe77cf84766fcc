"""ReturnnForwardSource, with real forward passes."""

import json
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from example_configs.checkouts import find_minireturnn
from i6_hdf_recipes import DataWarning, DenseStream, HDFReader, HDFSource, LengthMatch, ReturnnForwardSource, dump_hdf
from i6_hdf_recipes.sources.index import Scan
from tests.forward.model import (
    BOTH_RETURNNS,
    FEATURES,
    SORTED,
    STREAMS,
    expected,
    root_of,
    source_of,
    write_checkpoint,
    write_config,
    write_features,
)
from tests.graphs import evaluate, needs_i6_core, needs_minireturnn, run_graph
from tests.helpers import assert_same, dumped, read, refused, text_file, tracing_memory, write
from tests.sources.returnn.datasets import meta_dataset, needs_recent_returnn, unchanged
from tests.warm import warm_python

DATASET = {"class": "HDFDataset", "files": ["features.hdf"]}


@pytest.mark.training
@BOTH_RETURNNS
def test_shards_hold_every_output_of_the_whole_dataset(month):
    # A training's config and dataset, with all that would lose or reorder sequences, or load another model.
    lines = ["chunking = 2", "train = {'class': 'HDFDataset', 'files': ['gone.hdf']}", "log = ['returnn.log']"]
    lines += ["start_epoch, packed_tensors, torch_distributed = 1, True, {}"]
    source = source_of(*lines, dataset=write_features(partition_epoch=3), returnn_root=root_of(month))
    with pytest.warns(DataWarning, match="ignores the config's chunking"):
        result = dump_hdf(source, "out", num_shards=2, layout="flat")
    assert result.report["models"] == [{"checkpoint": os.path.abspath("model.pt"), "preload_from_files": []}]
    assert_same(read(result.files), expected())
    with HDFReader(result.files) as reader:
        assert list(reader.streams.values()) == STREAMS
    assert not list(Path().glob("**/returnn.log"))


@pytest.mark.training
def test_segments_a_join_with_other_lengths_and_the_options_of_the_configs_callback():
    source = source_of(
        "from i6_hdf_recipes.forward import HDFForwardCallback",
        "forward_callback = HDFForwardCallback('own.hdf', dtypes={'states': 'float16', 'labels': 'int16'})",
        "batch_size = 1000",
        streams=["labels", "states"],
        dtypes={"labels": "uint8"},
        rename_streams={"labels": "classes"},
    )
    shorter = write("b.hdf", [DenseStream("x", 3)], {tag: {"x": features[1:]} for tag, features in FEATURES.items()})
    tags = ["c/f", "c/g", "c/d", "c/a"]
    sequences, report = dumped(
        [source, HDFSource(shorter)],
        segments=text_file("list", "\n".join(tags)),
        match_lengths=LengthMatch("classes", "x", tolerance=1),
    )
    wanted = {
        tag: {"classes": data["labels"][:-1], "states": data["states"], "x": FEATURES[tag][1:]}
        for tag, data in expected(tags).items()
    }
    assert_same(sequences, wanted)
    dtypes = {name: stream["dtype"] for name, stream in report["streams"].items()}
    assert dtypes == {"classes": "uint8", "states": "float16", "x": "float32"}
    assert source.stream_names() == ["classes", "states"]
    assert not list(Path().glob("**/own.hdf"))


@pytest.mark.training
@needs_recent_returnn
def test_a_shard_that_is_dropped_whole_is_an_error_that_says_so():
    source = source_of("max_seq_length = 5", "allow_skipping_seqs_in_forward = True")
    with refused("max_seq_length or min_seq_length drops a whole shard", "gave no sequence"):
        dumped(source, segments=text_file("list", "c/f\nc/c\n"))


@pytest.mark.training
def test_neither_process_holds_the_outputs():
    # The attention of each sequence is (1000, 500) floats, so all outputs together take 200 MB.
    features = {f"c/{number}": {"features": np.ones((1000, 3))} for number in range(100)}
    dataset = {"class": "FastHDFDataset", "files": [write("long.hdf", [DenseStream("features", 3)], features)]}
    note_memory = """
import psutil
step = forward_step
def forward_step(**options):
    with open("memory", "a") as file:
        print(psutil.Process().memory_info().rss, file=file)
    step(**options)
"""
    source = source_of("batch_size = 1000", note_memory, dataset=dataset, streams=["attention"])
    with tracing_memory():
        result = dump_hdf(source, "out", layout="flat")
        own_peak = tracemalloc.get_traced_memory()[1]
    assert os.path.getsize(result.files[0]) > 200e6
    assert own_peak < 50e6
    in_returnn = np.loadtxt(*Path().glob("forward_files.*/memory"))[10:]  # The first steps load parts of PyTorch.
    assert np.ptp(in_returnn) < 50e6


@pytest.mark.training
def test_a_returnn_whose_postprocessing_loses_the_tags():
    dataset = {"class": "PostprocessingDataset", "dataset": write_features(), "map_seq": unchanged}
    with refused("loses the tags", "November 2024"):
        dumped(source_of(dataset=dataset, returnn_root=root_of("2024_08")))


@pytest.mark.training
def test_an_error_of_the_model_reaches_the_user():
    source = source_of("def forward_step(**_):", "    raise ArithmeticError('the model has diverged')")
    with refused("ArithmeticError: the model has diverged", "the forward pass of model.config"):
        dump_hdf(source, "out")
    assert not list(Path().glob("out/*.hdf*"))


@pytest.mark.training
@needs_minireturnn
def test_minireturnn():
    source = source_of(
        "import functools",
        "from i6_hdf_recipes.forward import forward_init_hook, forward_finish_hook",
        "forward_init_hook = functools.partial(forward_init_hook, num_classes={'labels': 4})",
        "our_hook = forward_init_hook",
        "def forward_init_hook(run_ctx, **others):",
        "    assert list(run_ctx.engine.forward_dataset.datasets) == ['a']",
        "    our_hook(run_ctx, **others)",
        "max_seq_length, batch_drop_last, num_workers_per_gpu = 6, True, 2",
        dataset=meta_dataset({"a": write_features()}, {"features": ("a", "features")}, seq_order_control_dataset="a"),
        engine="minireturnn",
        returnn_root=find_minireturnn(),
        num_classes={"n_best": 4},
    )
    result = dump_hdf(source, "out", layout="flat")
    assert_same(read(result.files), expected([tag for tag in FEATURES if tag != "c/f"]))
    assert list(result.report["excluded"]) == ["c/f"]
    with HDFReader(result.files) as reader:
        assert list(reader.streams.values()) == STREAMS
    assert not list(Path().glob("**/output.hdf"))


@pytest.mark.training
@needs_recent_returnn
def test_the_command_line_and_sequences_that_the_config_drops(cli):
    write_features()
    config = write_config("returnn", "max_seq_length, allow_skipping_seqs_in_forward = 5, True")
    arguments = [f"config={config}", f"checkpoint={write_checkpoint()[:-3]}", "device=cpu"]
    arguments += ['dataset={"class": "FastHDFDataset", "files": ["features.hdf"]}', "streams=labels", "states"]
    arguments += [f"returnn_python_exe={warm_python('forward')}"]
    printed = cli("dump", "out", "--source", "ReturnnForwardSource", *arguments, 'dtypes={"states": "float16"}')
    assert_same(read("out"), expected([tag for tag in FEATURES if len(FEATURES[tag]) <= 5], ["labels", "states"]))
    assert "rounded" not in printed  # Small whole numbers fit into float16.
    excluded = json.loads(Path("out/report.json").read_text())["excluded"]
    assert list(excluded) == ["c/f", "c/c"] and "dropped by the forward pass" in excluded["c/f"]


@pytest.mark.training
@needs_i6_core
@needs_recent_returnn
def test_jobs_use_their_cpus_and_resume_with_the_shard_that_was_killed():
    write_features()
    write_checkpoint()
    write_config("returnn")
    settings = f"PLOGGING_UPDATE_FILE_PERIOD = 1\nRETURNN_PYTHON_EXE = {warm_python('forward')!r}\n"
    found = run_graph(Path(__file__).parent / "graph_files" / "forward_jobs.py", settings)
    assert_same(read(found["v1"]), expected(names=["states", "labels"]))
    assert Path("killed").exists()
    assert Path("seen").read_text().split() == list(FEATURES)
    doubled = {tag: {"states": 2 * data["states"]} for tag, data in expected().items()}
    assert_same(read(found["v2"]), doubled)
    assert Path("threads").read_text() == "2"
    assert_same(read(found["callback"]), expected(SORTED, ["labels"]))
    assert_same(read(found["callback_v2"]), expected(SORTED, ["labels"]))


@needs_i6_core
def test_ids_dependencies_and_requirements():
    found = evaluate(Path(__file__).parent / "graph_files" / "forward_ids.py")
    ids = found["ids"]
    same = [name for name in ids if ids[name] == ids["plain"]]
    assert same == ["plain", "device", "post_config", "bare checkpoint"]
    assert len(set(ids.values())) == len(ids) - len(same) + 1
    assert found["inputs"] == ["checkpoint", "features", "post", "prior", "python", "returnn"]
    assert found["gpus"] == {"gpu": ["write"], "cpu": []}
    assert found["config is untouched"] and found["hash is kept"]
    assert "can only be a name" in found["refusals"][0]
    assert "names count, which" in found["refusals"][1]


@pytest.mark.slow
def test_the_index_declares_the_inputs_and_has_each_tag_of_a_filter_that_returnn_ignores_once():
    dataset = meta_dataset(
        {"a": write_features(repeat_epoch=2)},
        {"features": ("a", "features")},
        seq_order_control_dataset="a",
        seq_list_filter_file=text_file("list", "c/a\nc/b\n"),
    )
    source = ReturnnForwardSource(text_file("a.config", ""), dataset, checkpoint=text_file("b.pt", ""))
    scan = Scan(os.getcwd())
    assert source.index(scan).tags.tolist() == [b"c/b", b"c/a"]
    assert sorted(map(os.path.basename, scan.inputs)) == ["a.config", "b.pt", "features.hdf", "list"]
    assert source.runs_outside_code() and source.stream_names() is None


@pytest.mark.parametrize(
    "options, message",
    [
        ({"config": {"backend": "torch"}}, "pass a ReturnnConfig or the path"),
        ({"dataset": "features.hdf"}, "expected a dataset dict"),
        ({"device": "tpu"}, "device is 'tpu'"),
        ({"streams": ["a"], "rename_streams": {"b": "c"}}, "no stream of the forward pass"),
        ({"dtypes": "float16"}, "pass a dict by output"),
    ],
)
def test_bad_options(options, message):
    with refused(message):
        ReturnnForwardSource(**{"config": "a.config", "dataset": DATASET, **options})


@pytest.mark.training
def test_the_lengths_of_an_n_best_list_must_be_among_the_streams():
    with refused("stores the lengths of an n-best list as 'n_best_lengths'"):
        dump_hdf(source_of(streams=["n_best"]), "out")


@pytest.mark.training
def test_each_shard_has_its_own_folder_in_which_relative_paths_work():
    write_features()
    os.mkdir("here")
    os.chdir("here")
    lines = ["def get_model(*, make=get_model, **_):", "    open('note', 'x').write(open('../given').read())"]
    text_file("../given", "text")
    dataset = {"class": "FastHDFDataset", "files": ["../features.hdf"]}
    assert_same(dumped(source_of(*lines, "    return make()", dataset=dataset), num_shards=2)[0], expected())
    assert [path.read_text() for path in Path().glob("forward_files.*/note")] == ["text", "text"]


def test_missing_files():
    with refused("the config a.config does not exist"):
        dump_hdf(ReturnnForwardSource("a.config", DATASET), "out")
    with refused("the checkpoint b.pt does not exist"):
        dump_hdf(ReturnnForwardSource(text_file("a.config", ""), DATASET, checkpoint="b.pt"), "out")
