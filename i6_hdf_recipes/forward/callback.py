"""The forward callback for RETURNN."""

from __future__ import annotations

import weakref
from typing import Any, Callable, Mapping, Sequence

from numpy.typing import DTypeLike

from ..errors import DataError
from ..streams.choice import OutputOptions
from ..support.files import AnyPath
from ..support.hashing import HashedByArguments
from ..support.returnn_config import locals_of
from .collector import Collector, file_collector
from .config_checks import check_model, check_none_is_lost, check_whole_corpus
from .dims import check_batch, check_dims_are_named, output_of

try:
    from returnn.forward_iface import ForwardCallbackIface
except ImportError:  # MiniReturnn has no callbacks, and a Sisyphus graph may name this one without any RETURNN.

    class ForwardCallbackIface:  # type: ignore[no-redef]
        """Takes the place of RETURNN's base class where nothing can call the callback."""


class CollectingCallback(ForwardCallbackIface):
    """Hands the outputs of each sequence to a collector, which a subclass makes."""

    def new_collector(self) -> Collector:
        raise NotImplementedError

    def init(self, *, model: object = None, **_: object) -> None:
        from returnn.frontend import get_run_ctx

        self._collector = self.new_collector()
        self._get_run_ctx = get_run_ctx
        self._checked_step: Callable[[], object] = lambda: None

    def process_seq(self, *, seq_tag: str, outputs: Any, **_: object) -> None:
        tensors, chosen = outputs.data, []
        try:
            if (step := self._get_run_ctx()) is not self._checked_step():
                self._checked_step = weakref.ref(step)  # It must not keep the outputs on the GPU.
                self._names = self._collector.chosen(tensors)
                for name in self._names:
                    check_dims_are_named(name, tensors[name])
                    if name in step.outputs.data:  # A user's callback may pass on outputs of its own making.
                        check_batch(name, step.outputs.data[name])
            for name in self._names:
                if name in tensors:  # The collector refuses outputs that change.
                    chosen.append(output_of(name, tensors[name]))
        except DataError as error:
            raise DataError(f"{self._collector.origin}: {error}") from None
        self._collector.add(seq_tag, tensors, chosen)

    def finish(self) -> None:
        self._collector.finish()

    def __getstate__(self) -> dict[str, Any]:
        # RETURNN pickles the whole config for each worker of its data loader, and an open file cannot go along.
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}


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
        :param outputs: the names of those to store; by default all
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

    def init(self, *, model: object = None, **_: object) -> None:
        from returnn.config import get_global_config

        super().init()
        config = None if model is None else get_global_config(raise_exception=False)
        if config and config.value("task", None) == "forward":  # Otherwise a script drives the engine, not the config.
            dataset = config.typed_value("forward_data", "eval")
            check_model(self._collector.origin, config, model)
            check_whole_corpus(
                self._collector.origin, config, config.typed_value(dataset) if isinstance(dataset, str) else dataset
            )

    def finish(self) -> None:
        running = locals_of("forward_with_callback")
        if running.get("callback") is self:  # A user's callback around this one may pass on only a part.
            check_none_is_lost(self._collector.origin, running["self"].config, running["dataset"], len(self._collector))
        super().finish()

    def new_collector(self) -> Collector:
        options = OutputOptions(self.outputs, self.dtypes, self.num_classes)
        return file_collector(self.path, options, self.layout, self.compression)
