"""The kinds of stream, how each is stored, and what each reader makes of it."""

__all__ = [
    "DenseStream",
    "EncodedAudioStream",
    "ScalarStream",
    "SegmentAlignmentStream",
    "SparseStream",
    "Stream",
    "StringStream",
    "VectorStream",
    "check_no_clash",
    "stored_streams",
]

from .audio import EncodedAudioStream
from .base import Stream, VectorStream, check_no_clash, stored_streams
from .kinds import DenseStream, ScalarStream, SegmentAlignmentStream, SparseStream
from .strings import StringStream
