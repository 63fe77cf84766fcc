import os
import pickle
import stat
from pathlib import Path

import pytest

from i6_hdf_recipes import SparseStream
from tests.graphs import evaluate, needs_i6_core, python
from tests.helpers import write

pytestmark = needs_i6_core

ODD_NAME = """a "b" 'c' \\ $d {e} %s ü.hdf"""
IMPORTS = """
        import collections, copy, pickle
        from i6_core.returnn.config import ReturnnConfig, ReturnnConfigV2, WriteReturnnConfigJob
        from sisyphus.delayed_ops import DelayedFormat
        from sisyphus.tools import extract_paths, sis_hash
        from i6_hdf_recipes import DelayedCachedFormat, cache_dataset_files
"""


def setting(mode):
    return f"HDF_FILE_CACHING = {mode!r}\n" if mode else "del HDF_FILE_CACHING\n"


@pytest.mark.parametrize("mode", [None, "cf", "returnn"])
def test_the_hash_and_dependencies_are_those_of_the_path(mode):
    code = """
        from sisyphus import Job

        output = RasrDumpNextGenHDFJob(features=FEATURES).out_hdf_files[0]

        class WithDefault(Job):
            __sis_hash_exclude__ = {"path": output}
            def __init__(self, path):
                pass

        places = [
            lambda p: p,
            lambda p: {"files": [(p,)]},
            lambda p: DelayedFormat("-{}", p),
            lambda p: ReturnnConfig({"train": {"files": [p]}}),
            lambda p: ReturnnConfigV2({"train": {"files": [p]}}),
            lambda p: p.copy_append(".x"),
            copy.deepcopy,
            lambda p: pickle.loads(pickle.dumps(p)),
            lambda p: WithDefault.hash({"path": p}),
            lambda p: WriteReturnnConfigJob.hash({"returnn_config": ReturnnConfig({"x": p})}),
        ]
        def facts(value):
            return sis_hash(value), sorted(str(p.creator) for p in extract_paths(value))

        paths = [output, tk.Path("/a"), tk.Path("/a", cached=True), CART]
        pairs = [(at(p), at(DelayedCachedFile(p, lazy=lazy))) for p in paths for at in places for lazy in (0, 1)]
        pairs.append((DelayedFormat("-{} {}", output, 1), DelayedCachedFormat("-{} {}", output, 1)))
        Pair = collections.namedtuple("Pair", "a b")
        dataset = {"datasets": collections.OrderedDict(a={"files": [output], "pair": Pair(CART, (CART,))})}
        pairs.append((dataset, cache_dataset_files(dataset)))
        user = WriteReturnnConfigJob(ReturnnConfig({"y": DelayedCachedFile(output)}))
        assert [p.creator for p in user._sis_inputs] == [output.creator]
        assert type(pickle.loads(pickle.dumps(DelayedCachedFile(output)))) is DelayedCachedFile
        result([[facts(a), facts(b)] for a, b in pairs])
    """
    pairs = evaluate(IMPORTS + code, setting(mode))
    assert [bare for bare, _ in pairs] == [wrapped for _, wrapped in pairs]
    assert len({bare[0] for bare, _ in pairs}) > 15


def write_configs(mode):
    """Returns the text of a config with the wrappers, and of one with bare paths, for each config class."""
    write(ODD_NAME, [SparseStream("y", 3)], {"s": {"y": [2, 1]}})
    code = f"""
        path = tk.Path(os.path.abspath({ODD_NAME!r}), hash_overwrite="odd")
        texts, text = [], "-{{}}={{}}"
        for cls in (ReturnnConfig, ReturnnConfigV2):
            for eager, lazy, template in (
                (DelayedCachedFile(path), DelayedCachedFile(path, lazy=True), DelayedCachedFormat(text, "x", path)),
                (path, path, DelayedFormat(text, "x", path)),
            ):
                train = {{"class": "HDFDataset", "files": [eager]}}
                cls({{"train": train, "lazy": lazy, "args": [template]}}).write("c")
                texts.append(open("c", encoding="utf-8").read())
        result(texts)
    """
    texts = evaluate(IMPORTS + code, setting(mode))
    return [texts[:2], texts[2:]]


def test_unset_the_config_is_that_of_the_bare_path():
    for wrapped, bare in write_configs(None):
        assert wrapped == bare


LOAD = """
import os, pickle, socket
if os.environ.get("SLURM_JOB_ID"):  # Older releases of RETURNN know the cluster only by this name.
    socket.gethostname = lambda: "cluster-cn-1"
from returnn.config import Config
from returnn.datasets import init_dataset
from returnn.util.basic import eval_shell_str

config = Config()
config.load_file("returnn.config")
facts = {"copied on loading": os.path.exists("local")}
config.set("file_cache_opts", {"cache_directory": os.path.abspath("local"), "cleanup_disk_usage_wanted_free_ratio": 0})
import returnn.config
returnn.config.set_global_config(config)
dataset = init_dataset(config.typed_value("train"))
dataset.init_seq_order(epoch=1)
facts["values"], facts["file"] = dataset.get_data(0, "y").tolist(), dataset.files[0]
facts["lazy"] = pickle.loads(pickle.dumps(config.typed_value("lazy")))()
facts["args"] = eval_shell_str(config.typed_value("args"))
pickle.dump(facts, open("facts", "wb"))
"""


def load(text, **variables):
    Path("returnn.config").write_text(text, encoding="utf-8")
    python("-c", LOAD, **variables)
    facts = pickle.loads(Path("facts").read_bytes())
    assert facts["values"] == [2, 1]
    assert facts["lazy"] == facts["file"]
    assert facts["args"] == [f"-x={facts['file']}"]
    return facts


def test_returnns_file_cache():
    for number, (wrapped, _) in enumerate(write_configs("returnn")):
        facts = load(wrapped)
        assert facts["file"].startswith(os.path.abspath("local"))
        assert facts["copied on loading"] == (number > 0)


def test_the_cache_manager_and_its_absence():
    os.mkdir("bin")
    Path("bin/cf").write_text('#!/bin/sh\nmkdir -p local && cp "$1" local/copy && echo "$PWD/local/copy"\n')
    Path("bin/cf").chmod(stat.S_IRWXU)
    for wrapped, _ in write_configs("cf"):
        assert load(wrapped, SLURM_JOB_ID="")["file"] == os.path.abspath(ODD_NAME)
        on_cluster = {"SLURM_JOB_ID": "1", "PATH": os.path.abspath("bin") + os.pathsep + os.environ["PATH"]}
        assert load(wrapped, **on_cluster)["file"] == os.path.abspath("local/copy")


def test_only_input_files_are_wrapped_and_a_bad_setting_is_named():
    code = """
        folder, job = tk.Path("/"), RasrDumpNextGenHDFJob(features=FEATURES)
        dataset = {
            "files": [CART],
            "path": folder,
            "sprintTrainerExecPath": CART,
            "cache_dir": CART,
            "dim": tk.Variable("/dim"),
            "inner": {"files": [CART], "get_sub_epoch_dataset": None},
        }
        wrapped = cache_dataset_files(dataset)
        values = {**wrapped, "files": wrapped["files"][0], "inner": wrapped["inner"]["files"][0]}
        cached = [key for key, value in values.items() if key != "dim" and "CachedFile" in repr(value.get())]
        gs.HDF_FILE_CACHING = "false"
        try:
            wrapped["files"][0].get()
        except DataError as error:
            result([cached, type(dataset["files"][0]).__name__, type(wrapped["dim"]).__name__, str(error)])
    """
    *facts, message = evaluate(IMPORTS + code, setting("returnn"))
    assert facts == [["files"], "Path", "Variable"]
    assert "HDF_FILE_CACHING in settings.py is 'false'" in message


LANGUAGE_MODEL = """
import os
from returnn.config import Config, set_global_config
from returnn.datasets import init_dataset

config = Config()
config.load_file("returnn.config")
assert not os.path.exists("local")
set_global_config(config)
dataset = init_dataset(config.typed_value("train"))
dataset.init_seq_order(epoch=1)
dataset.load_seqs(0, 1)
print("first line", dataset.get_data(0, "data").tolist())
"""


def first_line_of(train):
    code = """
        cache = {"cache_directory": os.path.abspath("local"), "cleanup_disk_usage_wanted_free_ratio": 0}
        ReturnnConfig({"train": train, "file_cache_opts": cache}).write("returnn.config")
        result(None)
    """
    evaluate(IMPORTS + train + code, setting("returnn"))
    return python("-c", LANGUAGE_MODEL)


def test_the_lazy_form_in_an_lm_dataset():
    train = """
        train = {
            "class": "LmDataset",
            "corpus_file": DelayedCachedFile(sample("text/train.en"), lazy=True),
            "orth_vocab": {"vocab_file": sample("text/vocab.en.json"), "unknown_label": None},
        }
    """
    assert "first line [1, 2, 3, 4]" in first_line_of(train)
    assert list(Path("local").glob("**/train.en"))


def test_the_lazy_form_in_our_dataset():
    write("text.hdf", [SparseStream("data", 3)], {"s": {"data": [2, 1]}})
    train = """
        files = [DelayedCachedFile(tk.Path(os.path.abspath("text.hdf")), lazy=True)]
        train = {"class": hdf.dataset_class("FastHDFDataset"), "files": files}
    """
    assert "first line [2, 1]" in first_line_of(train)
    assert list(Path("local").glob("**/text.hdf"))


def test_inside_a_partial_it_stays_a_path():
    code = """
        import functools
        ReturnnConfigV2({"f": functools.partial(list, [DelayedCachedFile(tk.Path("/a.hdf"))])}).write("returnn.config")
        exec(open("returnn.config").read())
        result(f())
    """
    assert evaluate(IMPORTS + code) == ["/a.hdf"]
