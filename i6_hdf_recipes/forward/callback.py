"""The forward callback for RETURNN, which reads what it needs to know about an output from its dims."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any, Mapping, Sequence

import numpy as np

from ..errors import DataError
from ..sources.returnn.forward_options import OutputOptions
from ..support.files import AnyPath
from ..support.hashing import HashedByArguments
from .collector import Collector, file_collector
from .outputs import Output, Value

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

try:
    from returnn.forward_iface import ForwardCallbackIface
except ImportError:  # MiniReturnn has no callbacks, and a Sisyphus graph may name this one without any RETURNN.

    class ForwardCallbackIface:  # type: ignore[no-redef]
        """Takes the place of RETURNN's base class where nothing can call the callback."""


class CollectingCallback(ForwardCallbackIface):
    """Hands the outputs of each sequence to a collector, which a subclass makes."""

    _collector: Collector
    _hypothesis_axes: dict[str, int]
    """For each n-best list, the axis whose size differs from hypothesis to hypothesis."""

    def new_collector(self) -> Collector:
        """Return the collector for a pass that starts."""
        raise NotImplementedError

    def init(self, *, model: object = None, **_: object) -> None:
        """
        Start a pass.

        :param model: is not used
        """
        self._collector = self.new_collector()
        self._hypothesis_axes = {}

    def process_seq(self, *, seq_tag: str, outputs: Any, **_: object) -> None:
        """
        Store one sequence.

        :param seq_tag: its tag
        :param outputs: RETURNN's ``TensorDict`` of numpy arrays, without the batch axis
        """
        collector, tensors = self._collector, outputs.data
        if not collector.outputs:
            offered = {name: tensor.raw_tensor.dtype.kind not in "OSU" for name, tensor in tensors.items()}
            collector.start(offered, lambda name: self._describe(name, tensors[name]))
        collector.check_offered(seq_tag, tensors)
        collector.add(seq_tag, [self._value(output.name, tensors[output.name]) for output in collector.outputs])

    def finish(self) -> None:
        """End a pass that has gone well."""
        self._collector.finish()

    def __getstate__(self) -> dict[str, Any]:
        # RETURNN pickles the whole config for each worker of its data loader, and an open file cannot go along.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    def _value(self, name: str, tensor: Any) -> Value:
        if name in self._hypothesis_axes:
            return tensor.raw_tensor, tensor.dims[self._hypothesis_axes[name]].dyn_size_ext.raw_tensor
        return tensor.raw_tensor, None

    def _describe(self, name: str, tensor: Any) -> tuple[Output, Value]:
        dims = list(tensor.dims)
        _refuse_made_up_dims(name, dims)
        leading = _n_best_axes(name, dims)
        is_n_best = bool(leading)
        if is_n_best:
            self._hypothesis_axes[name] = leading[1]
        leading += [axis for axis, dim in enumerate(dims) if dim.dimension is None and axis not in leading]
        order = leading + [axis for axis in range(len(dims)) if axis not in leading]
        output = Output(
            name,
            len(leading) - is_n_best,  # The beam and its hypotheses are joined into one axis.
            None if order == sorted(order) else tuple(order),
            *_classes(tensor),
        )
        return output, self._value(name, tensor)


class HDFForwardCallback(CollectingCallback, HashedByArguments):
    """
    Writes every marked output of a forward pass into one HDF file, which appears only if the pass ends well.

    In a RETURNN config: ``forward_callback = HDFForwardCallback("out.hdf")``.
    """

    def __init__(
        self,
        path: AnyPath,
        *,
        outputs: Sequence[str] | None = None,
        dtypes: Mapping[str, DTypeLike] | None = None,
        num_classes: Mapping[str, int] | None = None,
        layout: str = "flat",
        compression: str | None = None,
    ) -> None:
        """
        :param path: the file to write. Under ``ReturnnForwardJobV2`` it is a bare name from ``output_files``.
        :param outputs: the names of those to store; by default all but those that hold strings
        :param dtypes: by output, such as ``{"log_probs": "float16"}``
        :param num_classes: by output, for labels that have no ``sparse_dim``
        :param layout: "flat", or "nextgen" for a file that ``NextGenHDFDataset`` reads as well
        :param compression: None or "gzip"
        """
        options = OutputOptions.checked(outputs, dtypes, num_classes)
        self.path = path
        self.outputs = options.names
        self.dtypes = options.dtypes
        self.num_classes = options.num_classes
        self.layout = layout
        self.compression = compression
        self.new_collector()  # It refuses a bad option now, before the model is loaded.

    def new_collector(self) -> Collector:
        """Return a collector that writes the file."""
        options = OutputOptions(self.outputs, self.dtypes, self.num_classes)
        return file_collector(self.path, options, self.layout, self.compression)


def _refuse_made_up_dims(name: str, dims: list[Any]) -> None:
    """For a raw tensor that is marked without dims, RETURNN makes up static ones, and names them ``<name>_dim<n>``."""
    for dim in dims:
        if dim.dimension is not None and re.fullmatch(rf"{re.escape(name)}_dim\d+", dim.name or ""):
            raise DataError(
                f"the output {name!r} is a raw tensor that was marked without dims, so any padding is still in it. "
                f"Name its axes: mark_as_output(tensor, {name!r}, dims=[batch_dim, time_dim, ...])"
            )


def _n_best_axes(name: str, dims: list[Any]) -> list[int]:
    """Return the axes of the beam and of its hypotheses, or no axes if the output is no n-best list."""
    axes: list[int] = []
    for axis, dim in enumerate(dims):
        # RETURNN has taken the batch out of the sizes. Where they still have a dim, that is the beam.
        beams = () if dim.dyn_size_ext is None else dim.dyn_size_ext.dims
        if not beams:
            continue
        if axes or len(beams) > 1 or beams[0] not in dims:
            raise DataError(
                f"the lengths of the output {name!r} are nested more deeply than those of an n-best list; "
                "give it one beam dim, and one dim whose sizes depend on that"
            )
        axes = [dims.index(beams[0]), axis]
    return axes


def _classes(tensor: Any) -> tuple[int | None, list[str] | None]:
    """Return the number of classes and their names, as far as the tensor knows them."""
    classes = tensor.sparse_dim
    if classes is None or classes.dimension is None or not np.issubdtype(tensor.raw_tensor.dtype, np.integer):
        return None, None
    labels = list(getattr(classes.vocab, "labels", None) or ())
    if len(labels) == classes.dimension and all(isinstance(label, str) for label in labels):
        return classes.dimension, labels
    return classes.dimension, None
