"""The dump job for text."""

from __future__ import annotations

from typing import TYPE_CHECKING, Sequence

from ..sources.text.columns import TextColumn
from ..sources.text.source import TextSource
from ..support.files import AnyPath
from .dump import DumpHDFJob, DumpOptions

if TYPE_CHECKING:
    from typing_extensions import Unpack


class TextDumpHDFJob(DumpHDFJob):
    """Dumps parallel text files, one sequence per line."""

    def __init__(
        self,
        columns: TextColumn | Sequence[TextColumn],
        *,
        tags: AnyPath | None = None,
        encoding: str = "utf-8",
        skip_empty: bool = False,
        **options: Unpack[DumpOptions],
    ) -> None:
        """
        :param columns: as for :class:`TextSource`
        :param tags: a file with one tag per line, or fairseq's ``.tsv`` file; by default ``line-0``, ``line-1``, ...
        :param encoding: of the text files; also of the tags and the vocabularies, where those are not UTF-8
        :param skip_empty: number the lines without the empty ones, and treat white space, as ``LmDataset`` does
        :param options: those of :class:`DumpHDFJob`
        """
        super().__init__(TextSource(columns, tags=tags, encoding=encoding, skip_empty=skip_empty), **options)
