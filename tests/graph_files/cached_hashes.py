"""The hash and the dependencies of bare and of wrapped paths, in many places."""

import collections
import copy
import pickle

from config.graph_tools import CART, FEATURES, result
from i6_core.returnn.config import ReturnnConfig, ReturnnConfigV2, WriteReturnnConfigJob
from sisyphus import Job, tk
from sisyphus.delayed_ops import DelayedFormat
from sisyphus.tools import extract_paths, sis_hash

from i6_hdf_recipes import DelayedCachedFile, DelayedCachedFormat, RasrDumpNextGenHDFJob, cache_dataset_files

output = RasrDumpNextGenHDFJob(features=FEATURES).out_hdf_files[0]


class WithDefault(Job):
    __sis_hash_exclude__ = {"path": output}  # noqa: RUF012

    def __init__(self, path):
        pass


def facts(value):
    return sis_hash(value), sorted(str(path.creator) for path in extract_paths(value))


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
paths = [output, tk.Path("/a"), tk.Path("/a", cached=True), CART]
pairs = [(at(p), at(DelayedCachedFile(p, lazy=lazy))) for p in paths for at in places for lazy in (False, True)]
pairs.append((DelayedFormat("-{} {}", output, 1), DelayedCachedFormat("-{} {}", output, 1)))
Pair = collections.namedtuple("Pair", "a b")
dataset = {"datasets": collections.OrderedDict(a={"files": [output], "pair": Pair(CART, (CART,))})}
pairs.append((dataset, cache_dataset_files(dataset)))

user = WriteReturnnConfigJob(ReturnnConfig({"y": DelayedCachedFile(output)}))
assert [path.creator for path in user._sis_inputs] == [output.creator]
assert type(pickle.loads(pickle.dumps(DelayedCachedFile(output)))) is DelayedCachedFile
result([[facts(bare), facts(wrapped)] for bare, wrapped in pairs])
