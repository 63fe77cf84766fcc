"""Configs with derived keys, written where RETURNN cannot be imported, and the mistakes and hashes of such keys."""

import functools
import sys

import numpy as np
from config.functions import negated, scaled, summed
from config.graph_tools import message_of, own_file, result, sample
from i6_core.returnn.config import CodeWrapper, ReturnnConfig, ReturnnConfigV2
from sisyphus.tools import extract_paths, sis_hash

from i6_hdf_recipes import DenseStream, HDFData, SpeedPerturbation

speech, more, frames = (HDFData(own_file(name)) for name in ("speech.hdf", "more.hdf", "frames"))
audio = {"features": "raw", "preemphasis": np.float64(0.97), "pre_process": SpeedPerturbation()}
targets = {"bpe_file": sample("text/bpe.codes"), "vocab_file": sample("text/bpe.vocab"), "unknown_label": None}
scale = functools.partial(scaled, factor_file=own_file("factor.txt"))


def labelled(data):
    return data.derive("labels", "text", vocab=targets).derive("delayed", "labels", delay="<unk>")


train = labelled(speech).derive("raw", "audio", audio=audio).select("raw", "labels", "delayed")
cases = {
    "train": train,
    "all": labelled(speech),
    "only_delayed": labelled(speech).select("delayed").rename({"delayed": "text"}),
    "concat_first": labelled(speech.concat(more)).select("labels"),
    "concat_last": labelled(speech).select("labels").concat(labelled(more).select("labels")),
    "from_joined": frames.select("classes").join(labelled(speech).select("labels")),
    "same_names": frames.derive("a", "features", function=negated)
    .select("a")
    .join(HDFData(own_file("others.hdf")).derive("b", "features", function=negated).select("b")),
    "replaced": frames.derive("features", "features", function=negated).derive("features", "features", function=scale),
    "reshaped": frames.rename({"features": "x"}).derive("sum", "x", function=summed, stream=DenseStream("sum", 1)),
    "stored_delay": frames.select("classes").derive("before", "classes", delay="c"),
}
sys.modules["returnn"] = None
for name, data in cases.items():
    entries = {"train": data.dataset(), "extern_data": data.extern_data()}
    ReturnnConfig(entries, black_formatting=name == "train").write(f"{name}.config")
named = {"open": frames.extern_data(vocab=True), "chosen": cases["stored_delay"].extern_data(vocab=True)}
ReturnnConfig({**named, "outputs": train.extern_data()["labels"]["dim"] + 1}, black_formatting=False).write(
    "vocab.config"
)
by_line = {"vocab_file": own_file("words.txt"), "unknown_label": "a", "allow_subword_marks": True}
stock = {"pre_process": SpeedPerturbation((0.8, 1))}  # as in the dict of an OggZipDataset
entries = {"extern_data": speech.derive("words", "text", vocab=by_line).extern_data(), "audio": stock}
ReturnnConfig(entries, black_formatting=False).write("others.py")
del sys.modules["returnn"]
for name in ("train", "replaced", "reshaped"):
    entries = {"train": cases[name].dataset(), "extern_data": cases[name].extern_data()}
    ReturnnConfigV2(entries, black_formatting=False).write(f"{name}_v2.config")

mistakes = {
    "no kind": lambda: speech.derive("x", "audio"),
    "source": lambda: train.derive("x", "text", delay=0),
    "taken": lambda: train.derive("labels", "raw", function=negated),
    "lambda": lambda: train.derive("x", "raw", function=lambda value, random_state: value),
    "option": lambda: speech.derive("x", "audio", audio={"feature": "raw"}),
    "code": lambda: speech.derive("x", "text", vocab={"vocab_file": CodeWrapper("VOCAB")}),
    "stock reader": lambda: train.dataset("hdf"),
    "late source": speech.derive("x", "orth", vocab=targets).dataset()["derive"].get,
    "late taken": speech.derive("audio", "text", vocab=targets).dataset()["derive"].get,
    "unlike": labelled(speech).concat(labelled(more).derive("labels", "labels", function=negated)).extern_data().get,
}

before = sis_hash(train)
audio["preemphasis"] = 0.9  # as a user does for the next dataset
hashes = [
    [before, sis_hash(train)],
    [sis_hash(speech.derive("x", "audio", audio={"pre_process": SpeedPerturbation(f)})) for f in ((1, 2), [1.0, 2.0])],
    [sis_hash(speech.derive("x", "audio", audio={"pre_process": SpeedPerturbation()}))],
    *([sis_hash(speech.derive("x", "audio", audio={"norm_mean": np.full(80, mean)}))] for mean in (1.0, 2.0)),
    *([sis_hash(data.dataset())] for data in cases.values()),
    *([sis_hash(data.extern_data(vocab=vocab))] for data in (frames, frames.select("classes")) for vocab in (0, 1)),
    *([sis_hash(train.extern_data(infer_same_time=infer))] for infer in (False, True)),
]
entries = [train.dataset(), train.extern_data()["labels"], cases["replaced"].dataset()]
result(
    {
        "messages": {case: message_of(mistake) for case, mistake in mistakes.items()},
        "hashes": hashes,
        "inputs": [sorted({path.hash_overwrite[1] for path in extract_paths(entry)}) for entry in entries],
    }
)
