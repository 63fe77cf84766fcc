"""HDFForwardCallback, under RETURNN's real engine."""

import copy
import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from returnn.config import Config
from returnn.datasets.util.vocabulary import Vocabulary
from returnn.tensor import Dim, Tensor, TensorDict

from i6_hdf_recipes import DenseStream, HDFReader, ScalarStream, SparseStream, StringStream
from i6_hdf_recipes.forward import HDFForwardCallback
from i6_hdf_recipes.forward.config_checks import check_model
from tests.forward.model import (
    BOTH_RETURNNS,
    FEATURES,
    SORTED,
    STREAMS,
    expected,
    root_of,
    run_script,
    write_checkpoint,
    write_config,
    write_features,
)
from tests.graphs import assert_messages
from tests.helpers import assert_same, read, refused, stock_epoch, values_of


@pytest.mark.training
@BOTH_RETURNNS
def test_a_pass_is_stored_without_padding_or_refused(month):
    write_checkpoint("net.004.pt")
    write_checkpoint("net.009.pt")
    write_config(
        "returnn",
        "from i6_hdf_recipes.datasets import FastHDFDataset",
        f"forward_data = dict({write_features()}, **{{'class': FastHDFDataset}})",
        f"load = {write_checkpoint()!r}",
    )
    run_script(root_of(month), (Path(__file__).parent / "configs" / "steps.py").read_text("utf-8"))
    assert_same(read("all.hdf"), expected(SORTED))
    with HDFReader("all.hdf") as reader:
        assert list(reader.streams.values()) == STREAMS
    assert values_of(read("with room.hdf"), "x") == [FEATURES[tag].tolist() for tag in SORTED]
    assert read("strings.hdf") == {tag: {"text": f"Tür {tag}"} for tag in SORTED}
    assert list(read("random on request.hdf")) == SORTED
    refusals = {
        "halved": "'x' has the size 7 for an axis of 4",
        "doubled": "'x' has an axis of 14, but is marked with an input's dim",
        **dict.fromkeys(["no sizes", "one size", "one numpy size"], "without a size for each sequence"),
        "no dims": "'x' is a raw tensor that was marked without dims",
        "chunked": "the tag 'c/f' comes twice. Switch off chunking",
        "random": "would run a random model",
        **dict.fromkeys(["epoch 4", "load_epoch"], f"net.004.pt in place of {os.getcwd()}/net.009.pt; drop start_"),
        **dict.fromkeys(["a part", "a part, from a function"], "only a part of the corpus, because of partition_epoch"),
    }
    if not month:  # The older one ignores torch_batching.
        refusals["dropping"] = "got 6 of the dataset's 7 sequences"
    assert_messages(json.loads(Path("refusals.json").read_text()), refusals)
    assert not [path for name in refusals for path in Path().glob(f"*{name}.hdf*")]


@pytest.mark.training
def test_a_model_of_buffers_alone_is_random_too():
    import torch

    with refused("would run a random model"):
        check_model("the pass", Config({"backend": "torch"}), torch.nn.BatchNorm1d(1, affine=False))


# The tests below hand over RETURNN's tensors as its engine does in the one above.


def variable(size, over=()):
    return Dim(Tensor("size", over, "int32", raw_tensor=np.array(size, np.int32)))


def tensor(values, *dims, **options):
    array = np.asarray(values)
    dtype = "string" if array.dtype.kind == "U" else array.dtype.name
    return Tensor("output", dims, dtype, raw_tensor=array, **options)


def frames(values, **options):
    return tensor(values, variable(len(values)), *map(Dim, np.shape(values)[1:]), **options)


def outputs_of(tensors):
    outputs = TensorDict()
    outputs.data.update(tensors)
    return outputs


def run(*sequences, **options):
    """Returns the streams and the first sequence."""
    callback = HDFForwardCallback("out.hdf", **options)
    callback.init(model=None)
    for number, tensors in enumerate(sequences):
        callback.process_seq(seq_tag=f"tag{number}", outputs=outputs_of(tensors))
        assert not os.path.exists("out.hdf")
    callback.finish()
    with HDFReader("out.hdf") as reader:
        return list(reader.streams.values()), {name: np.array(x).tolist() for name, x in reader["tag0"].items()}


def test_options():
    tensors = {"a": frames([[0.5, -np.inf]]), "b": frames([2, 0]), "c": frames([1.0]), "text": tensor("one")}
    options = {"outputs": ["b", "a"], "dtypes": {"a": "float16"}, "num_classes": {"b": 3}}
    streams, first = run(tensors, layout="nextgen", **options)
    assert streams == [SparseStream("b", 3), DenseStream("a", 2, "float16")]
    assert first == {"b": [2, 0], "a": [[0.5, -np.inf]]}
    assert stock_epoch("NextGenHDFDataset", ["out.hdf"], input_stream_name="a")["tag0"]["b"].tolist() == [2, 0]


def test_strings_are_stored():
    streams, first = run({"text": tensor("one"), "score": tensor(0.5)})
    assert (streams[0], first) == (StringStream("text"), {"text": "one", "score": 0.5})


def test_padding_is_cut_from_each_axis_and_from_a_beam():
    beam = variable(2)
    hypotheses = tensor([[1, 2, 9], [3, 9, 9], [9, 9, 9]], beam, variable([2, 1, 0], [beam]))
    _, first = run({"x": tensor([[1, 9], [2, 9], [9, 9]], variable(2), variable(1)), "hyps": hypotheses})
    assert first == {"x": [[1], [2]], "hyps": [1, 2, 3], "hyps_lengths": [2, 1]}


def test_classes_and_their_names_come_from_the_sparse_dim():
    classes = Dim(3, vocab=Vocabulary.create_vocab_from_labels(["a", "b", "c"]))
    streams, _ = run({"x": frames([2, 1], sparse_dim=classes), "y": tensor(1, sparse_dim=Dim(2))})
    assert streams == [SparseStream("x", labels=["a", "b", "c"]), ScalarStream("y", num_classes=2)]


def test_both_variable_axes_go_first():
    weights = np.arange(24.0).reshape(2, 3, 4)
    streams, first = run({"attention": tensor(weights, Dim(2), variable(3), variable(4))})
    assert streams == [DenseStream("attention", (None, 2), "float64")]
    assert first["attention"] == np.moveaxis(weights, 0, 2).tolist()


@pytest.mark.parametrize("beam", [Dim(3), variable(3)])
def test_an_n_best_list_with_the_beam_last(beam):
    padded = [[1, 9, 3], [2, 9, 9]]
    _, first = run({"hyps": tensor(padded, variable([2, 0, 1], [beam]), beam), "scores": tensor([0.5, 1, 2], beam)})
    assert first == {"hyps": [1, 2, 3], "hyps_lengths": [2, 0, 1], "scores": [0.5, 1, 2]}


BEAM = Dim(1)
N_BEST = tensor([[1, 2]], BEAM, variable([2], [BEAM]))


@pytest.mark.parametrize(
    "sequences, options, message",
    [
        ([], {}, ["gave no sequence"]),
        ([{}], {}, ["has no output;"]),
        ([{"a": frames([1])}], {"outputs": ["b"]}, ["has no output 'b'", "['a']"]),
        ([{"a": frames([1])}], {"dtypes": {"b": "int8"}}, ["has no output 'b'"]),
        ([{"a": frames([1])}], {"num_classes": {"b": 2}}, ["has no output 'b'"]),
        ([{"a": frames(["one", "two"])}], {}, ["holds strings, which are stored one per sequence"]),
        ([{"a": frames([1])}, {"a": tensor([1], variable(2))}], {}, ["the size 2 for an axis of 1", "tag1"]),
        ([{"a": tensor([1], variable(-1))}], {}, ["the size -1"]),
        ([{"a": tensor([1], Dim(None))}], {}, ["without a size for each sequence"]),
        ([{"a": frames([1])}, {"a": frames([3])}], {"num_classes": {"a": 3}}, ["label 3 is not in 0..2", "tag1"]),
        ([{"a": frames([1], sparse_dim=Dim(2))}], {"num_classes": {"a": 3}}, ["2 classes by its sparse_dim"]),
        ([{"a": frames([1e6])}], {"dtypes": {"a": "float16"}}, ["does not fit into float16", "tag0"]),
        ([{"a": frames([1])}, {"a": frames([1]), "b": frames([1])}], {}, ["other outputs than the first", "tag1"]),
        ([{"a": tensor([[1]], Dim(1), Dim(1))}, {"a": tensor([[1], [0]], Dim(2), Dim(1))}], {}, ["shape changes"]),
        ([{"a": tensor([[[1]]], variable(1), variable(1), variable(1))}], {}, ["has 3 variable axes"]),
        ([{"a": N_BEST, "a_lengths": frames([2])}], {}, ["which is also an output"]),
        ([{"a": tensor([[1, 2]], BEAM, variable([3], [BEAM]))}], {}, ["do not fit the hypotheses"]),
        ([{"a": tensor([1, 2], variable([2], [BEAM]))}], {}, ["nested more deeply"]),
    ],
)
def test_bad_outputs(sequences, options, message):
    with refused(*message, "out.hdf"):
        run(*sequences, **options)
    assert not os.path.exists("out.hdf")


@pytest.mark.parametrize(
    "options, message",
    [
        ({"outputs": []}, "is no choice of outputs"),
        ({"outputs": ["a", "a"]}, "is no choice of outputs"),
        ({"dtypes": {"a": "bfloat17"}}, "no numeric dtype"),
        ({"num_classes": 5}, "pass a dict by output"),
        ({"num_classes": {"a": 0}}, "not a positive integer"),
        ({"layout": "tree"}, "layout is 'tree'"),
        ({"compression": "zip"}, "compression is 'zip'"),
    ],
)
def test_bad_options_are_refused_at_once(options, message):
    with refused(message):
        HDFForwardCallback("out.hdf", **options)


def test_it_can_be_pickled_in_the_middle_of_a_pass():
    callback = HDFForwardCallback("out.hdf", dtypes={"a": np.float16})
    before = copy.deepcopy(callback.arguments())
    callback.init(model=None)
    callback.process_seq(seq_tag="tag", outputs=outputs_of({"a": frames([1.0])}))
    assert pickle.loads(pickle.dumps(callback)).arguments() == before == {"path": "out.hdf", "dtypes": {"a": "float16"}}
    callback.finish()
    assert list(read("out.hdf")) == ["tag"]
