"""The hooks and dump_batch for MiniReturnn."""

import os
from types import SimpleNamespace

import numpy as np
import pytest

from example_configs.checkouts import find_minireturnn
from i6_hdf_recipes import HDFReader
from i6_hdf_recipes.forward import dump_batch, forward_finish_hook, forward_init_hook
from tests.forward.model import FEATURES, STREAMS, expected, run_script, write_checkpoint, write_config, write_features
from tests.graphs import needs_minireturnn
from tests.helpers import assert_same, read, refused

TAGS = ["a", "b"]
PADDED = np.array([[1, 2, 3], [4, 9, 9]])


@pytest.mark.training
@needs_minireturnn
def test_a_pass_under_minireturnn():
    config = write_config(
        "minireturnn",
        "import functools",
        "from i6_hdf_recipes.datasets import FastHDFDataset",
        "from i6_hdf_recipes.forward import forward_init_hook, forward_finish_hook",
        "forward_init_hook = functools.partial(forward_init_hook, num_classes={'labels': 4, 'n_best': 4})",
        f"forward = dict({write_features()}, **{{'class': FastHDFDataset}})",
        f"load = {write_checkpoint()!r}",
    )
    code = f"""
import returnn.__main__ as main
main.init(config_filename={config!r})
main.execute_main_task()
from i6_hdf_recipes.forward import dump_batch, forward_init_hook

main.config.set("forward_init_hook", forward_init_hook)


def skipping(*, data, run_ctx, **_):
    if "c/f" not in data["seq_tag"]:
        dump_batch(run_ctx, data["seq_tag"], dict(x=data["features"]), data["features:size1"])


def upsampling(*, data, run_ctx, **_):
    dump_batch(run_ctx, data["seq_tag"], dict(x=data["features"].repeat(1, 2, 1)), data["features:size1"])


for name, value in [("forward_step", skipping), ("forward_step", upsampling), ("max_seq_length", 6)]:
    main.config.set(name, value)
    main.engine._forward_step_func = main.config.typed_value("forward_step")
    try:
        main.execute_main_task()
    except ValueError as error:
        print(error)
"""
    printed = run_script(find_minireturnn(), code)
    assert "output.hdf got 6 of the dataset's 7 sequences" in printed
    assert "'x' has an axis of 10, but is given an input's lengths" in printed
    assert "output.hdf would get only a part of the corpus, because of max_seq_length" in printed
    assert_same(sorted(read("output.hdf").items()), expected(sorted(FEATURES)))
    with HDFReader("output.hdf") as reader:
        assert list(reader.streams.values()) == STREAMS


def run(*batches, **options):
    run_ctx = SimpleNamespace()  # The hooks only keep an attribute in it.
    forward_init_hook(run_ctx, path="out.hdf", __random_arg_7=None, **options)
    for batch in batches:
        dump_batch(run_ctx, *batch)
        assert not os.path.exists("out.hdf")
    forward_finish_hook(run_ctx, __random_arg_8=None)
    return read("out.hdf")


def test_one_set_of_lengths_serves_all_outputs_with_a_time_axis():
    outputs = {"x": PADDED, "y": -PADDED[:, :, None], "score": [0.5, 1.5], "text": ["one", "two"]}
    sequences = run(([], {}), (TAGS, outputs, (3, 1)), (["c", "d"], outputs, [0.0, 2.0]))
    assert [data.pop("text") for data in sequences.values()] == ["one", "two", "one", "two"]
    assert_same(
        sequences,
        {
            "a": {"x": [1, 2, 3], "y": [[-1], [-2], [-3]], "score": 0.5},
            "b": {"x": [4], "y": [[-4]], "score": 1.5},
            "c": {"x": [], "y": np.empty((0, 1)), "score": 0.5},
            "d": {"x": [4, 9], "y": [[-4], [-9]], "score": 1.5},
        },
    )


def test_an_output_that_is_not_asked_for_needs_no_lengths():
    assert_same(
        run((TAGS, {"x": PADDED, "y": PADDED}, {"x": [1, 1]}), outputs=["x"]), {"a": {"x": [1]}, "b": {"x": [4]}}
    )


@pytest.mark.parametrize(
    "batch, message",
    [
        ((TAGS, {"x": PADDED}), "'x' has no lengths"),
        ((TAGS, {"x": PADDED, "y": PADDED}, {"x": [3, 1]}), "'y' has no lengths"),
        ((TAGS, {"x": PADDED, "y": np.ones((2, 8))}, [3, 1]), "one set of lengths cannot serve"),
        ((TAGS, {"x": PADDED}, [4, 1]), "the size 4 for an axis of 3"),
        ((TAGS, {"x": PADDED}, [3, -1]), "the size -1"),
        ((TAGS, {"x": PADDED[:, None]}, ([1, 1], [3, 4])), "the size 4 for an axis of 3"),
        ((TAGS, {"x": PADDED[:, None]}, [[3], [4]]), "do not fit the hypotheses"),
        ((TAGS, {"x": [["a", "b"], ["c", "d"]]}), "stored one per sequence"),
        ((TAGS, {"x": PADDED}, [1.0, 0.5]), "not a whole number"),
        ((TAGS, {"x": PADDED}, [3]), "do not go with the output"),
        ((TAGS, {"x": PADDED}, ([1, 1], [1, 1])), "do not go with the output"),
        ((TAGS, {"x": PADDED.T}, [1, 1]), "put the batch axis first"),
        ((TAGS, PADDED, [3, 1]), "a list of tags and a dict of tensors"),
        (("ab", {"x": PADDED}, [3, 1]), "a list of tags and a dict of tensors"),
        ((["a", "a"], {"x": PADDED}, [3, 1]), "the tag 'a' comes twice"),
    ],
)
def test_a_bad_batch(batch, message):
    with refused(message, "out.hdf"):
        run(batch)


def test_a_later_batch_with_other_outputs_or_another_kind_of_lengths():
    with refused("other outputs than the first", "'c'"):
        run((TAGS, {"x": PADDED}, [3, 1]), (["c", "d"], {"y": PADDED}, [3, 1]))
    with refused("had 1 variable axis, and its shape changes", "'x'"):
        run((TAGS, {"x": PADDED}, [3, 1]), (["c", "d"], {"x": PADDED}, {"x": None}))


def test_misuse():
    with refused("no HDF file was prepared", "forward_init_hook"):
        dump_batch(SimpleNamespace(), TAGS, {"x": PADDED}, [3, 1])
    with refused("gave no sequence", "dump_batch"):
        run()
    with pytest.raises(TypeError, match="unexpected keyword argument 'dtype'"):
        run(dtype={"x": "int8"})
