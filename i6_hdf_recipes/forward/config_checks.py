"""What a forward source settles in its plan, the callback and the hooks can only refuse, since RETURNN has started."""

from __future__ import annotations

import os
from typing import Any

from ..errors import DataError
from ..support.returnn_config import model_of, partial_options


def check_model(origin: str, config: Any, model: Any) -> None:
    """Refuse a random model, and one that is not from the file that the config names."""
    asked, has_weights = config.value("load", None), any(True for _ in model.parameters())
    loaded = model_of(config, origin, may_be_random=bool(asked) or not has_weights)["checkpoint"]
    if asked and loaded not in (os.path.abspath(asked), os.path.abspath(f"{asked}.pt")):
        raise DataError(f"{origin}: RETURNN has loaded {loaded or 'no file'} in place of {asked}; drop start_epoch")


def check_whole_corpus(origin: str, config: Any, dataset: Any) -> None:
    """Refuse the options of a training that leave sequences out, since no report would list those."""
    names = [name for name in partial_options(dataset) if name != "_num_shards"]  # That one splits a pass on purpose.
    if not config.bool("allow_skipping_seqs_in_forward", False):  # RETURNN asks for this too, but not MiniReturnn.
        names += [name for name in ("max_seq_length", "min_seq_length", "batch_drop_last") if config.typed_value(name)]
    if names:
        raise DataError(
            f"{origin} would get only a part of the corpus, because of {names[0]}; drop that option, and list the "
            "sequences in the dataset's seq_list_filter_file if a part is wanted"
        )
