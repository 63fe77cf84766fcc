"""What can be wrong with a recording. A note is words that can follow "a recording"."""

from __future__ import annotations

from ..errors import DataError


class UnreadableError(DataError):
    """A recording cannot give the samples of a segment. The message reads "it <fault>; <remedy>"."""


CUT_SHORT = "it is cut short; restore the file, or encode it again if it is meant to end there"

# With these notes, the samples are right.
READ_TO_END = "whose header states too few samples, and that was read to its end"
TEXT_LEFT_OUT = "with text after its samples, which was left out"
LEADING_DELAY = "that does not state its encoder's delay, which was left in front of its samples"

# With these, they may be shifted, incomplete or other than meant.
SHIFTED_BY_DELAY = "that does not state its encoder's delay, so that its times may be off by 1,000 samples or more"
UNKNOWN_BYTES = "with bytes after its stated samples that may be more of them"
SHORTER_THAN_STATED = "that is shorter than its header states"
SKIPPED_BYTES = "with bytes between its frames that are no audio"
STAMPS_AHEAD = "whose time stamps run ahead of its samples"
LATE_START = "whose audio starts late"
SEVERAL_STREAMS = "with several audio streams"
EARLY_END = "that ends over 0.1 s before the segment"
OUT_OF_RANGE = "whose samples lie far outside the range from -1 to 1"

DOUBTS = {
    SHIFTED_BY_DELAY: "keep the delay, which is right if the times were measured on the decoded audio",
    UNKNOWN_BYTES: "leave those bytes out",
    SHORTER_THAN_STATED: "take what decodes",
    SKIPPED_BYTES: "take what decodes",
    STAMPS_AHEAD: "close the gaps",
    LATE_START: "count times from the first sample",
    SEVERAL_STREAMS: "take the first",
    EARLY_END: "end the segment there",
    OUT_OF_RANGE: "clip them",
}
"""What is done about each of the latter, if the user accepts it."""
