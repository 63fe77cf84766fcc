"""What a forward source decides once, in RETURNN's process: which model runs, and on which sequences."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterator, Sequence

from ...errors import require
from ...streams.choice import OutputOptions
from ...support.returnn_config import model_of
from .corpus import corpus_tags, whole
from .forward_dataset import EPOCH, with_config_names

_OVERRIDES: dict[str, Any] = {
    "task": "forward",
    "need_data": False,  # RETURNN would open the config's train, dev and eval.
    "log": [],  # All shards would write into one file.
    "batch_drop_last": False,
    "packed_tensors": False,  # RETURNN cannot take a packed output apart.
    "torch_dataloader_shard_workers": False,  # A shard has at most one worker.
    # Each of these would start RETURNN's process anew, or wait for others.
    "use_train_proc_manager": False,
    "patch_atfork": False,
    "torch_distributed": None,
}


@dataclass(frozen=True)
class ForwardPass:
    """A forward pass, described without any object of Sisyphus."""

    origin: str
    config_file: str
    dataset: dict[str, Any]
    options: OutputOptions
    workdir: str
    checkpoint: str | None
    """The user's; after the plan, the one that the config leads to."""
    model_files: Sequence[str] = ()
    """All files with weights, which the plan has found and sealed."""
    may_drop: bool = False
    """Whether the config means to leave out sequences."""

    def overrides(self, device: str) -> dict[str, Any]:
        """Return what outranks the config, in the plan and in each shard alike."""
        overrides = {**_OVERRIDES, "device": device}
        if self.checkpoint is not None:  # A training's start_epoch would outrank the checkpoint.
            overrides.update(load=self.checkpoint, start_epoch="auto", import_model_train_epoch1=None)
        return overrides

    def whole_dataset(self, config: Any) -> dict[str, Any]:
        return whole(with_config_names(self.dataset, config.typed_dict, self.config_file))


def plan_pass(forward_pass: ForwardPass, device: str, must_be_whole: bool, is_listed: bool) -> Iterator[Any]:
    """Yield the model as :func:`model_of` gives it, ``may_drop``, and then the two results of ``corpus_tags``."""
    main = require("returnn.__main__", "returnn")
    main.init_config(config_filename=forward_pass.config_file, extra_updates=forward_pass.overrides(device))
    config = main.config
    if config.value("load", None) or config.int("load_epoch", 0) > 0:  # As for a given checkpoint.
        config.set("start_epoch", "auto")
    backends = getattr(main.util, "BackendEngine", None)
    if backends is not None:  # It decides the files' suffix. Selecting it properly would import PyTorch.
        backends.selected_engine = backends.Torch
    yield model_of(config, forward_pass.origin)
    yield any(map(config.is_true, ("max_seq_length", "min_seq_length", "allow_skipping_seqs_in_forward")))
    yield from corpus_tags(forward_pass.whole_dataset(config), EPOCH, must_be_whole, is_listed)
