"""The kinds of stream, how each is stored, and what each reader makes of it."""

__all__ = ["DenseStream", "ScalarStream", "SegmentAlignmentStream", "SparseStream", "Stream", "VectorStream"]

from .kinds import DenseStream, ScalarStream, SegmentAlignmentStream, SparseStream, Stream, VectorStream
