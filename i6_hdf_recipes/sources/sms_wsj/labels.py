"""Each speaker's alignment, padded to the length of the mixture."""

from __future__ import annotations

from typing import Callable, Sequence

import numpy as np

from ...errors import DataError, accents_hint
from ...hdf.read.reader import HDFReader
from ...streams import SparseStream
from ...support.arrays import sequence_of
from ...support.files import Paths
from .corpus import Mixture

LABEL_STREAM = "target_classes"
# An analysis window costs a few frames, and padding at the edges may add some.
_MAX_MISSING_FRAMES, _MAX_EXTRA_FRAMES = 4, 2


def start_frames(num_samples: int, offsets: Sequence[int], frames: Sequence[int]) -> list[int]:
    """
    Return the frame of the mixture at which each speaker's alignment starts. The longest sets the mixture's frames.

    The analysis window makes frames slightly fewer than samples / shift, so a start may be a frame early. That is
    kept, so that the labels equal those of the i6 datasets.
    """
    total = max(frames)
    return [min(round(offset / num_samples * total), total - count) for offset, count in zip(offsets, frames)]


class Alignments:
    """
    The speakers' alignments for the mixtures of a split. It checks at once that every mixture can be labelled.

    The arguments are the options of :class:`SmsWsjSource`, in which ``key`` is ``hdf_data_key``.
    """

    def __init__(
        self,
        mixtures: Sequence[Mixture],
        split: str,
        files: Paths,
        key: str | None,
        num_classes: int | None,
        segment_to_rasr: Callable[[str], Sequence[str]] | None,
        pad_label: int | None,
        frame_shift: int | None,
    ) -> None:
        self.reader = HDFReader(files, None if key is None else [key])
        self._mixtures = mixtures
        self._pad_label = pad_label
        if len(self.reader.streams) > 1:
            raise DataError(
                f"{self.reader.origin} has the streams {list(self.reader.streams)}; choose one with hdf_data_key"
            )
        (stored,) = self.reader.streams.values()
        if stored.dtype.kind not in "iu" or stored.shape not in ((), (1,)) or not stored.has_frames:
            raise DataError(f"{self.reader.origin}: {stored} is not one label per frame; pass an alignment")
        if num_classes is None and stored.dim == 1:
            raise self.reader.undeclared_classes(stored.name, "pass the model's number as rasr_num_outputs")
        speakers = len(mixtures[0].offsets)
        self.stream = SparseStream(LABEL_STREAM, num_classes or stored.dim, shape=(speakers,))
        if pad_label is not None and not 0 <= pad_label < self.stream.dim:
            raise DataError(
                f"pad_label is {pad_label}, but there are {self.stream.dim} classes; raise rasr_num_outputs"
            )

        self._read = self.reader.reader_of(stored.name)
        # Positions in the reader and frame counts are (mixtures, speakers).
        self._positions = np.array([self._find(mixture, split, segment_to_rasr) for mixture in mixtures])
        frames = self.reader.lengths(stored.name)[self._positions]
        self.lengths = frames.max(1)
        if frame_shift is not None:
            self._check_frames(frames, frame_shift)
        if pad_label is None and (uneven := np.flatnonzero(frames.min(1) < self.lengths)).size:
            raise DataError(
                f"{self.reader.origin}: the alignments of mixture {mixtures[uneven[0]].id!r} have "
                f"{frames[uneven[0]].tolist()} frames and need padding; pass pad_label"
            )
        self._check_labels(stored.name)

    def read(self, number: int) -> np.ndarray:
        """Return the padded labels of one mixture as (frames, speakers)."""
        mixture, positions = self._mixtures[number], self._positions[number].tolist()
        alignments = [self._read(position).ravel() for position in positions]
        starts = start_frames(mixture.num_samples, mixture.offsets, [len(labels) for labels in alignments])
        classes = np.full((self.lengths[number], len(alignments)), self._pad_label or 0, np.int32)
        for speaker, (start, labels) in enumerate(zip(starts, alignments)):
            classes[start : start + len(labels), speaker] = labels
        return classes

    def _find(self, mixture: Mixture, split: str, segment_to_rasr: Callable[[str], Sequence[str]] | None) -> list[int]:
        if segment_to_rasr:
            tags = list(segment_to_rasr(mixture.id))
        else:
            tags = [f"{split}/{source_id}/0000" for source_id in mixture.source_ids]
        if len(tags) != len(mixture.offsets):
            raise DataError(f"segment_to_rasr gives {tags} for {mixture.id!r}; return one tag per speaker")
        for tag in tags:
            if tag not in self.reader:
                raise DataError(
                    f"{self.reader.origin} lacks the alignment {tag!r}{accents_hint(tag, self.reader)} for mixture "
                    f"{mixture.id!r}, and has tags such as {next(iter(self.reader), None)!r}; "
                    "add it, or map the names with segment_to_rasr"
                )
        return [self.reader.position(tag) for tag in tags]

    def _check_labels(self, name: str) -> None:
        for positions, data in self.reader.blocks(np.unique(self._positions)):
            labels, lengths = data[name]
            outside = np.flatnonzero((labels < 0) | (labels >= self.stream.dim))
            if outside.size:
                row = outside[0]
                tag = self.reader.tag(positions[sequence_of(row, lengths)])
                raise DataError(
                    f"{self.reader.origin}, sequence {tag!r}: it has the "
                    f"label {labels.item(row)}, but there are {self.stream.dim} classes; raise rasr_num_outputs"
                )

    def _check_frames(self, frames: np.ndarray, frame_shift: int) -> None:
        samples = np.array([mixture.source_lengths for mixture in self._mixtures])
        surplus = frames - samples / frame_shift
        misfits = np.argwhere((surplus < -_MAX_MISSING_FRAMES) | (surplus > _MAX_EXTRA_FRAMES))
        if misfits.size:
            number, speaker = misfits[0]
            raise DataError(
                f"{self.reader.origin}, sequence {self.reader.tag(self._positions[number, speaker])!r}: "
                f"{frames[number, speaker]} frames cannot belong to the {samples[number, speaker]} samples of its "
                f"source in mixture {self._mixtures[number].id!r}, at {frame_shift} samples per frame. Align the "
                "unshifted sources, or set frame_shift"
            )
