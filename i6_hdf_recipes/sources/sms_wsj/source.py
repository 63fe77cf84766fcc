"""A split of SMS-WSJ as a source."""

from __future__ import annotations

import os
from typing import Callable, Iterator, NamedTuple, Sequence

import numpy as np

from ...hdf.shards import expand_folders
from ...support.files import AnyPath, Paths, as_list
from ...support.hashing import resolved
from ...support.tags import unpack_tags
from ..base import Source
from ..index import current_scan
from ..locations import Locations
from .corpus import Mixture
from .labels import LABEL_STREAM, Alignments
from .signals import MixtureFiles, Signals


class _Parts(NamedTuple):
    """All that a shard needs for one mixture. Files and labels are looked for only if the mixture is wanted."""

    mixture: Mixture
    files: MixtureFiles
    labels: tuple[str, int] | None = None
    """The file and the position at which the scan has saved its padded alignments."""

    def paths(self) -> list[str]:
        return [file.path for files in self.files.values() for file in files if not file.fault]


class SmsWsjSource(Source):
    """
    Reads or mixes a split of SMS-WSJ.

    ``data`` is the observation, (T, channels), and ``target_signals`` are the speakers' early images, (T, K). With
    alignments, ``target_classes`` holds each speaker's labels, shifted and padded, as (frames, K).
    """

    def __init__(
        self,
        dataset_name: str,
        json_path: AnyPath,
        *,
        corpus_root: AnyPath | None = None,
        zip_cache: AnyPath | None = None,
        zip_prefix: str = "",
        channels: int | Sequence[int] = (0,),
        precomputed: bool | None = None,
        rasr_classes_hdf: Paths | None = None,
        rasr_num_outputs: int | None = None,
        segment_to_rasr: Callable[[str], Sequence[str]] | None = None,
        pad_label: int | None = None,
        hdf_data_key: str | None = None,
        frame_shift: int | None = 80,
    ) -> None:
        """
        :param dataset_name: the split, such as "train_si284"
        :param json_path: the corpus's JSON file
        :param corpus_root: the corpus's folder, if it is neither where the JSON says nor the JSON's own folder
        :param zip_cache: a zip archive of the corpus, to read from in place of a folder
        :param zip_prefix: what to cut from the JSON's paths to get the archive's names; found by itself if need be
        :param channels: the microphones in ``data``; the targets are those of the first
        :param precomputed: read the written mixtures, or mix on the fly; by default the former if they are there
        :param rasr_classes_hdf: one or more HDF files with the alignments of the unshifted sources
        :param rasr_num_outputs: the number of classes; by default what those files declare
        :param segment_to_rasr: from a mixture's id to its speakers' tags; by default ``<split>/<source id>/0000``
        :param pad_label: for the frames before and after a speaker's alignment
        :param hdf_data_key: the alignments' stream, if their files have several
        :param frame_shift: in samples, to check the frame counts against the audio; None turns the check off
        """
        self.dataset_name = dataset_name
        self.json_path = json_path
        self.corpus_root = corpus_root
        self.zip_cache = zip_cache
        self.zip_prefix = zip_prefix
        self.channels = as_list(channels)
        self.precomputed = precomputed
        self.rasr_classes_hdf = None if rasr_classes_hdf is None else as_list(rasr_classes_hdf)
        self.rasr_num_outputs = rasr_num_outputs
        self.segment_to_rasr = segment_to_rasr
        self.pad_label = pad_label
        self.hdf_data_key = hdf_data_key
        self.frame_shift = frame_shift

    def stream_names(self) -> list[str]:
        return ["data", "target_signals", *([LABEL_STREAM] if self.rasr_classes_hdf else [])]

    def tags(self) -> Locations:
        scan = current_scan()
        signals = Signals(
            self.dataset_name,
            scan.declare(self.json_path),
            scan.declare(self.corpus_root),
            scan.declare(self.zip_cache),
            self.zip_prefix,
            self.channels,
            self.precomputed,
        )
        asked = None if scan.wanted is None else set(unpack_tags(scan.wanted))
        wanted = [number for number, mixture in enumerate(signals.mixtures) if asked is None or mixture.id in asked]
        parts = [_Parts(mixture, {}) for mixture in signals.mixtures]
        for number in wanted:
            parts[number].files.update(signals.files_of(signals.mixtures[number]))

        streams = list(signals.streams)
        if self.rasr_classes_hdf:
            for path in [*self.rasr_classes_hdf, *expand_folders(self.rasr_classes_hdf)]:
                scan.declare(path)
            alignments = Alignments(
                signals.mixtures,
                self.dataset_name,
                self.rasr_classes_hdf,
                self.hdf_data_key,
                resolved(self.rasr_num_outputs),
                self.segment_to_rasr,
                resolved(self.pad_label),
                self.frame_shift,
            )
            streams.append(alignments.stream)
            # A shard's speakers may lie in any of the HDF files. With this copy, no shard has to open them all.
            path = os.path.join(scan.workdir, "labels")
            with alignments.reader, open(path, "wb") as file:
                for number in wanted:
                    parts[number] = parts[number]._replace(labels=(path, file.tell()))
                    np.save(file, alignments.read(number))
        pairs = ((part.mixture.id, part) for part in parts)
        return Locations(pairs, origin=signals.path, streams=streams, shared=signals.reader, file_of=_Parts.paths)

    def read(self, tags: Locations) -> Iterator[dict[str, np.ndarray]]:
        for mixture, files, labels in tags.values():
            arrays, _ = tags.shared.read(mixture, files)
            if labels:
                with open(labels[0], "rb") as file:
                    file.seek(labels[1])
                    arrays[LABEL_STREAM] = np.load(file)
            yield arrays
