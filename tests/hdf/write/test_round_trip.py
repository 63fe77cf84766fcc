"""Whatever is written, our reader and both of RETURNN's read back."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from hypothesis.extra.numpy import arrays

from i6_hdf_recipes import DenseStream, HDFReader, HDFWriter, NextGenHDFWriter, SparseStream, validate
from i6_hdf_recipes.datasets import FastHDFDataset
from tests.helpers import assert_same, epoch_of, stock_epoch, write

pytestmark = pytest.mark.filterwarnings("ignore::i6_hdf_recipes.DataWarning")

INTEGERS = ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
TAGS = st.text(st.characters(blacklist_categories=["Cs"], blacklist_characters="\0\n\r"), min_size=1, max_size=12)


@st.composite
def corpora(draw, nextgen):
    streams, strategies = [], {}
    for name in draw(st.lists(st.text("aZü %_", min_size=1, max_size=3), min_size=1, max_size=3, unique=True)):
        shape = tuple(draw(st.lists(st.integers(1, 3), min_size=1, max_size=1 if nextgen else 3)))
        if draw(st.booleans()):
            stream = DenseStream(name, shape, draw(st.sampled_from([*INTEGERS, "bool", "f2", "f4", "f8", "c8"])))
        else:
            trailing = shape[1:]
            stream = SparseStream(name, draw(st.integers(1, 128)), draw(st.sampled_from(INTEGERS)), shape=trailing)
        shapes = st.tuples(st.integers(0, 5), *map(st.just, stream.shape))
        strategies[name] = arrays(
            stream.dtype, shapes, elements=st.integers(0, stream.dim - 1) if stream.sparse else None
        )
        streams.append(stream)
    tags = draw(st.lists(TAGS.filter(".".__ne__), min_size=1, max_size=4, unique_by=lambda tag: tag.replace("/", "\\")))
    return streams, {tag: draw(st.fixed_dictionaries(strategies)) for tag in tags}


@pytest.mark.parametrize("writer", [HDFWriter, NextGenHDFWriter])
@pytest.mark.slow
@settings(max_examples=20)
@given(data=st.data(), compression=st.sampled_from([None, "gzip"]))
def test_round_trip(writer, data, compression):
    streams, sequences = data.draw(corpora(writer is NextGenHDFWriter))
    write("a.hdf", streams, sequences, writer, compression=compression)
    with HDFReader("a.hdf") as reader:
        assert list(reader.streams.values()) == streams
        for tag, arrays_by_name in sequences.items():
            assert {k: v.tobytes() for k, v in reader[tag].items()} == {
                k: v.tobytes() for k, v in arrays_by_name.items()
            }
    assert_same(epoch_of({"class": FastHDFDataset, "files": ["a.hdf"]}), sequences)
    assert_same(stock_epoch("HDFDataset", ["a.hdf"]), sequences)
    if writer is NextGenHDFWriter:
        assert_same(stock_epoch("NextGenHDFDataset", ["a.hdf"], input_stream_name=streams[0].name), sequences)
    arrays_written = [array for values in sequences.values() for array in values.values()]
    is_faultless = all((np.isfinite(array) | (array == -np.inf)).all() for array in arrays_written)
    assert (validate("a.hdf") == []) == is_faultless
