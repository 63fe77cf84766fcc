"""Stores what a model computes in a forward pass: a callback for RETURNN, and hooks for MiniReturnn."""

__all__ = ["HDFForwardCallback", "dump_batch", "forward_finish_hook", "forward_init_hook"]

from .callback import HDFForwardCallback
from .hooks import dump_batch, forward_finish_hook, forward_init_hook
