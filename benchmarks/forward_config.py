"""The RETURNN config of the scale benchmark: a model that costs next to nothing, and gives (T, 64) states."""

from __future__ import annotations

import returnn.frontend as rf
import torch
from returnn.tensor import Dim, TensorDict

backend = "torch"
allow_random_model_init = True
batch_size = 10_000
extern_data = {"source": {"dim": 32_000, "sparse": True}}


def get_model(**_: object) -> torch.nn.Module:
    """Return an embedding of the tokens."""
    return torch.nn.Embedding(32_000, 64)


def forward_step(*, model: torch.nn.Module, extern_data: TensorDict, **_: object) -> None:
    """
    Mark the states of one batch.

    :param model: the embedding
    :param extern_data: has the tokens
    """
    tokens = extern_data["source"]
    rf.get_run_ctx().mark_as_output(model(tokens.raw_tensor), "states", dims=[*tokens.dims, Dim(64)])
