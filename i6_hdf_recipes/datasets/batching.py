"""
A quicker batching for RETURNN's PyTorch engine, which also pads a second variable axis.

A config imports this module also where ``torch_batching`` is ignored, as under MiniReturnn. So what needs torch and a
recent RETURNN is imported only when it is used.
"""

from __future__ import annotations

from typing import Any, Iterable


def fast_batching(dataset: Iterable[Any], *, train: bool, **_other: Any) -> Iterable[Any]:
    """
    Make the batches that RETURNN would make. A config turns this on with ``torch_batching = fast_batching``.

    The limits are the config's own: ``batch_size``, ``max_seqs`` and their variants. It works with any dataset.

    :param dataset: the sequences, as RETURNN passes them
    :param train: whether they are for training, which may have limits of its own
    :param _other: RETURNN passes a random keyword, to keep such functions open to new ones
    """
    from .batch_pipes import batches_of

    return batches_of(dataset, train)


fast_batching.pads_all_axes = True  # type: ignore[attr-defined]
