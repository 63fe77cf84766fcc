"""Recordings whose time stamps have gaps, and good ones whose time stamps are merely uneven."""

import math
import random

import pytest

from i6_hdf_recipes.audio.faults import LATE_START, LEADING_DELAY, STAMPS_AHEAD
from tests.audio.recordings import decoded
from tests.helpers import refused
from tests.sources.bliss.corpora import ffmpeg_file, sweep

pytestmark = pytest.mark.slow

RATE = 48000
SAMPLES = sweep(6 * RATE)
CONTAINERS = [
    ("webm", "libopus"),
    ("matroska", "pcm_s16le"),
    ("mpegts", "aac"),
    ("mp4", "aac"),
    ("asf", "wmav2"),
    ("flv", "aac"),
]


def recorded(retime=None, container="webm", codec="libopus", samples=SAMPLES):
    # Without a delay, MPEG-TS has a time stamp for each packet.
    return ffmpeg_file("saved", samples, container, codec, rate=RATE, retime=retime, max_delay="0")


def without(start, end):
    return lambda time: None if start <= time < end else time


def notes_of(content):
    return [note for note in decoded(content)[1] if note != LEADING_DELAY]


@pytest.mark.parametrize(("container", "codec"), CONTAINERS)
def test_a_gap_is_refused(container, codec):
    assert notes_of(recorded(None, container, codec)) == []
    with refused("it is damaged or has gaps", "s are missing, first at 2.", "aresample"):
        decoded(recorded(without(2.1, 3.1), container, codec))


@pytest.mark.parametrize(("container", "codec"), [("webm", "libopus"), ("asf", "wmav2")])
def test_damage_that_ffmpeg_passes_over(container, codec):
    content = recorded(None, container, codec)
    middle = len(content) // 2
    with refused("it is damaged or has gaps"):
        decoded(content[:middle] + bytes(4096) + content[middle + 4096 :])


def test_one_lost_packet_is_counted_and_many_are_refused():
    assert notes_of(recorded(without(2, 2.02))) == [STAMPS_AHEAD]
    with refused("0.12 s are missing, first at 0.5"):
        decoded(recorded(lambda time: None if 0.5 <= time % 1 < 0.52 else time))


def test_a_gap_just_before_the_end():
    with refused("0.50 s are missing"):
        decoded(recorded(without(5.4, 5.9)))


def test_a_lost_beginning_is_counted():
    assert notes_of(recorded(without(-1, 1))) == [LATE_START]
    assert notes_of(recorded(lambda time: time + 1000, "mpegts", "aac")) == []  # Its clock may start anywhere.


@pytest.mark.parametrize(
    "retime",
    [
        lambda time: time + random.Random(time).uniform(0, 0.019),
        lambda time: math.ceil(time * 4) / 4,
        lambda time: max(time, 3) if time > 2.5 else time,
        lambda time: time * 1.001,
    ],
    ids=["jitter", "coarse", "a stall", "a faster clock"],
)
def test_uneven_time_stamps_are_no_gaps(retime):
    samples, notes = decoded(recorded(retime))
    assert abs(len(samples) - len(SAMPLES)) < 960 and notes == []
    with refused("it is damaged or has gaps"):
        decoded(recorded(lambda time: None if 4 <= time < 5 else retime(time)))


def test_a_clock_that_runs_far_ahead_is_counted():
    assert notes_of(recorded(lambda time: time * 1.03, samples=sweep(15 * RATE))) == [STAMPS_AHEAD]


@pytest.mark.parametrize(("container", "codec"), [("webm", "libopus"), ("mpegts", "aac")])
def test_joined_files_are_no_gap_and_hide_none(container, codec):
    content = recorded(None, container, codec)
    assert len(decoded(content * 2)[0]) >= 2 * len(SAMPLES) and notes_of(content * 2) == []
    with refused("it is damaged or has gaps"):
        decoded(content + recorded(without(1, 2), container, codec))
