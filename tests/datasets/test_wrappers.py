"""FastHDFDataset inside the datasets of RETURNN that wrap others."""

from functools import partial

import pytest
from returnn.datasets import init_dataset

from tests.datasets.test_fast_dataset import ODD, ODD_STREAMS, SEQUENCES, assert_describes_odd_streams, fast
from tests.helpers import assert_same, epoch_of, write


@pytest.mark.parametrize("control", ["ours", "stock", None])
def test_in_a_meta_dataset(files, control):
    ordering = {"seq_ordering": "sorted"}
    datasets = {"ours": fast(files, sort_by="features"), "stock": {"class": "HDFDataset", "files": files[::-1]}}
    meta = {
        "class": "MetaDataset",
        "datasets": datasets,
        "data_map": {"data": ("ours", "features"), "y": ("stock", "classes")},
    }
    (datasets[control] if control else meta).update(ordering)
    sequences = epoch_of({**meta, "seq_order_control_dataset": control})
    assert_same(
        sorted(sequences), sorted((t, {"data": d["features"], "y": d["classes"]}) for t, d in SEQUENCES.items())
    )
    lengths = [len(data["y" if control == "stock" else "data"]) for _, data in sequences]
    assert lengths == sorted(lengths)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["seq_order", "dedicated"])
def test_in_a_multi_proc_dataset(tmp_path, method):
    inner = fast(write(tmp_path / "a.hdf", ODD_STREAMS, ODD), seq_ordering="random")
    options = {"num_workers": 2, "buffer_size": 2, "sharding_method": method}
    dataset = init_dataset({"class": "MultiProcDataset", "dataset": inner, **options})
    try:
        assert_describes_odd_streams(dataset)
        sequences = epoch_of(dataset)
    finally:
        dataset.finish_epoch(free_resources=True)
    assert_same(sorted(sequences), ODD)
    if method == "seq_order":
        assert_same(sequences, epoch_of(inner))


@pytest.mark.slow
def test_in_a_distribute_files_dataset(files):
    options = {"files": files, "get_sub_epoch_dataset": partial(fast, seq_ordering="random"), "partition_epoch": 2}
    dataset = init_dataset({"class": "DistributeFilesDataset", **options})
    try:
        sequences = epoch_of(dataset, 1) + epoch_of(dataset, 2)
    finally:
        dataset.finish_epoch(free_resources=True)
    assert_same(sorted(sequences), sorted(SEQUENCES.items()))
