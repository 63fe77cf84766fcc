"""The dump job for SMS-WSJ."""

from __future__ import annotations

from typing import Any

from ..sources.sms_wsj.source import SmsWsjSource
from ..support.files import AnyPath
from ..support.hashing import defaults_of
from .dump import DumpHDFJob


class SmsWsjDumpHDFJob(DumpHDFJob):
    """Dumps a split of SMS-WSJ, so that it is mixed once instead of in every epoch."""

    one_or_many = (*DumpHDFJob.one_or_many, "channels", "rasr_classes_hdf")

    def __init__(self, dataset_name: str, json_path: AnyPath, **options: Any) -> None:
        """
        :param dataset_name: the split, such as "train_si284"
        :param json_path: the corpus's JSON file
        :param options: those of :class:`SmsWsjSource` and of :class:`DumpNextGenHDFJob`
        """
        of_source = {name: options.pop(name) for name in defaults_of(SmsWsjSource) if name in options}
        super().__init__(SmsWsjSource(dataset_name, json_path, **of_source), **options)
        self.rqmt = {"cpu": 1, "mem": 4, "time": 2}

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {**defaults_of(SmsWsjSource), **super()._defaults()}
