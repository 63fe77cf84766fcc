"""What a forward source settles in its plan, the callback and the hooks can only refuse, since RETURNN has started."""

from __future__ import annotations

import contextlib
import copy
import itertools
from typing import Any

from ..errors import DataError
from ..support.returnn_config import called, model_of, partial_options


def check_model(origin: str, config: Any, model: Any) -> None:
    """Refuse a random model, and one that is not from the file that the config names."""
    # Buffers count too. Only a torch module has the state_dict that lists those.
    has_weights = any(True for _ in itertools.chain(model.parameters(), getattr(model, "state_dict", dict)()))
    names_one = bool(config.value("load", None)) or config.int("load_epoch", 0) > 0
    loaded = model_of(config, origin, may_be_random=names_one or not has_weights)["checkpoint"]
    if names_one:
        # RETURNN says which file the config names, once the option that may outrank it is out of the way.
        without_start = copy.copy(config)
        without_start.typed_dict = {**config.typed_dict, "start_epoch": "auto"}
        asked = model_of(without_start, origin)["checkpoint"]
        if loaded != asked:
            raise DataError(f"{origin}: RETURNN has loaded {loaded or 'no file'} in place of {asked}; drop start_epoch")


def check_whole_corpus(origin: str, config: Any, dataset: Any) -> None:
    """Refuse the options of a training that leave sequences out, since no report would list those."""
    names = [name for name in partial_options(called(dataset)) if name != "_num_shards"]  # That is on purpose.
    if not config.bool("allow_skipping_seqs_in_forward", False):  # RETURNN asks for this too, but not MiniReturnn.
        names += [name for name in ("max_seq_length", "min_seq_length", "batch_drop_last") if config.typed_value(name)]
    if names:
        raise DataError(
            f"{origin} would get only a part of the corpus, because of {names[0]}; drop that option, and list the "
            "sequences in the dataset's seq_list_filter_file if a part is wanted"
        )


def check_none_is_lost(origin: str, config: Any, dataset: Any, count: int) -> None:
    """Compare what has arrived with the dataset's epoch, since a batching or a step can drop sequences too."""
    if config.bool("allow_skipping_seqs_in_forward", False):
        return
    expected = count
    with contextlib.suppress(Exception):  # A dataset that cannot count may also assert.
        dataset.init_seq_order(epoch=dataset.epoch or 1)
        expected = dataset.num_seqs
    dataset.finish_epoch()
    if count < expected:
        raise DataError(
            f"{origin} got {count} of the dataset's {expected} sequences; let torch_batching and forward_step pass on "
            "all, or set allow_skipping_seqs_in_forward"
        )
