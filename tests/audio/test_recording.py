"""Audio files of all formats, as they really come. The files have no ending that would tell their format."""

import os
import struct
import tracemalloc
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile

from i6_hdf_recipes.audio import faults, recording as recording_module
from i6_hdf_recipes.audio.recording import open_recording
from tests.audio.recordings import (
    ID3V1,
    ID3V2,
    SAMPLES,
    decoded,
    mp3,
    opened,
    resembles,
    saved,
    with_sample_count,
    with_sizes,
)
from tests.helpers import refused, text_file, tracing_memory
from tests.sources.bliss.corpora import ffmpeg_file, sweep

FORMATS = [
    *(("WAV", subtype) for subtype in ("PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW")),
    *(("WAV", subtype) for subtype in ("IMA_ADPCM", "GSM610")),
    *((container, "PCM_16") for container in ("FLAC", "NIST", "AIFF", "AU", "W64", "RF64", "CAF")),
    ("FLAC", "PCM_24"),
    ("NIST", "ULAW"),
    ("OGG", "VORBIS"),
    ("OGG", "OPUS"),
    ("MP3", "MPEG_LAYER_III"),
]


@pytest.mark.parametrize(("container", "subtype"), FORMATS)
def test_a_sound_file_has_exactly_the_values_and_the_rate_that_libsndfile_gives(container, subtype):
    samples = sweep(70_000) / 32768
    content = saved(container, subtype, samples if subtype == "GSM610" else np.stack([samples, -samples / 2], 1))
    with soundfile.SoundFile("saved") as file:
        whole = file.read(file.frames, "float32", always_2d=True)
    with opened(content) as recording:
        assert (recording.rate, recording.length, list(recording.notes)) == (16000, len(whole), [])
        for start, count in ((60_000, 10_000), (0, 5), (12_345, 20_000), (len(whole), 0)):
            part = recording.read(start, count)
            np.testing.assert_array_equal(part / 32768 if part.dtype == np.int16 else part, whole[start:][:count])


@pytest.mark.parametrize(("container", "subtype"), FORMATS)
def test_a_file_that_is_cut_short(container, subtype):
    content = saved(container, subtype)
    with refused("it cannot be decoded" if container == "FLAC" else "it is cut short", "restore the file"):
        decoded(content[: len(content) * 3 // 4])


@pytest.mark.parametrize("container", ["WAV", "NIST", "AIFF", "AU", "W64", "RF64", "CAF", "OGG"])
def test_one_missing_sample_is_noticed(container):
    with refused("it is cut short"):
        decoded(saved(container, samples=np.stack([SAMPLES, SAMPLES], 1))[:-4])


def test_a_wav_that_ends_in_its_header():
    with refused("it is cut short"):
        decoded(saved("WAV")[:42])


def test_a_cut_between_two_frames_or_pages():
    ogg = saved("OGG")
    with refused("it is cut short"):
        decoded(ogg[: ogg.rindex(b"OggS")])
    with refused("it is cut short"):
        decoded(with_sample_count(saved("FLAC", samples=SAMPLES[:8192]), 12288))


def test_a_lost_ogg_page():
    pages = saved("OGG", samples=sweep(320_000)).split(b"OggS")
    with refused("it is damaged", "samples cannot be decoded"):
        decoded(b"OggS".join(pages[:-3] + pages[-2:]))


def test_other_bytes_may_follow_an_ogg_file_but_not_hide_a_second():
    ogg = saved("OGG")
    assert len(decoded(ogg + b"other bytes")[0]) == len(SAMPLES)
    with refused("it is damaged"):
        decoded(ogg + b"X" + ogg[1:])


def test_a_cut_wav_with_a_tag_or_an_odd_chunk_before_its_samples():
    wav = saved("WAV")
    for content in (ID3V2 + wav, wav[:36] + b"note\3\0\0\0abc\0" + wav[36:]):
        with refused("it is cut short"):
            decoded(content[:-2])


@pytest.mark.parametrize(("container", "codec"), [("mp4", "aac"), ("matroska", "flac"), ("webm", "libopus")])
def test_a_cut_file_that_only_ffmpeg_reads(container, codec):
    content = ffmpeg_file("saved", SAMPLES, container, codec, movflags="faststart")
    assert len(decoded(content)[0]) >= len(SAMPLES)
    with refused("it is cut short"):
        decoded(content[: len(content) * 3 // 4])


@pytest.mark.parametrize(("container", "fault"), [("OGG", "it is damaged"), ("FLAC", "it cannot be decoded")])
def test_damage_in_the_middle_does_not_shift_what_follows(container, fault):
    content = bytearray(saved(container, samples=sweep(160_000)))
    content[len(content) // 2] ^= 0xFF
    with refused(fault):
        decoded(bytes(content))


@pytest.mark.parametrize(
    ("riff_size", "data_size", "is_counted"),
    [(0, 0, True), (36, 0, True), (8036, 8000, True), (2**32 - 1, 2**32 - 1, False), (0x7FFFF024, 0x7FFFF000, False)],
)
def test_a_wav_whose_sizes_were_never_filled_in(riff_size, data_size, is_counted):
    samples, notes = decoded(with_sizes(saved("WAV"), riff_size, data_size))
    np.testing.assert_array_equal(samples, SAMPLES)
    assert notes == (["whose header states too few samples, and that was read to its end"] if is_counted else [])


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "ULAW"])
def test_both_decoders_scale_alike(subtype):
    wav = saved("WAV", subtype, SAMPLES[:-1])
    size = wav.index(b"data") + 4
    np.testing.assert_array_equal(decoded(wav[:size] + bytes(4) + wav[size + 4 :])[0], decoded(wav)[0])


@pytest.mark.parametrize(
    "after", [ID3V1, ID3V2, b"LIST\x88\x13\0\0" + b"x" * 5000, bytes(9000), b"\xff" * 100], ids=len
)
def test_what_follows_the_samples_of_a_wav_is_no_audio(after):
    np.testing.assert_array_equal(decoded(saved("WAV") + after)[0], SAMPLES)


def test_a_broken_chunk_after_the_samples_of_a_wav_is_no_audio():
    wav = saved("WAV") + b"LIST\0\0\1\0" + b"x" * 5000
    np.testing.assert_array_equal(decoded(with_sizes(wav, len(wav) - 8, SAMPLES.nbytes))[0], SAMPLES)


def test_a_large_size_is_not_taken_for_a_placeholder():
    with refused("it is cut short"):
        decoded(with_sizes(saved("WAV"), 3 * 10**9 + 36, 3 * 10**9))


def test_a_wav_without_samples():
    wav = saved("WAV", samples=SAMPLES[:0])
    assert len(decoded(wav)[0]) == len(decoded(wav + b"LIST\4\0\0\0INFO")[0]) == 0


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [
        ("wav", "pcm_s16le", {}),
        ("wav", "pcm_s24le", {"rf64": "always"}),
        ("w64", "pcm_s16le", {}),
        ("aiff", "pcm_s16be", {}),
        ("au", "pcm_s16be", {}),
        ("caf", "pcm_s16be", {}),
        ("flac", "flac", {}),
        ("ogg", "flac", {}),
    ],
)
def test_a_file_that_was_written_to_a_pipe(container, codec, options):
    content = ffmpeg_file("saved", SAMPLES, container, codec, piped=True, **options)
    np.testing.assert_array_equal(decoded(content)[0], SAMPLES)


@pytest.mark.parametrize("length", [100, 4096, 4096 + 192, 4096 + 1152, 4096 + 512, 40_001, 130 * 4096 + 1])
def test_a_flac_whose_sample_count_is_right_missing_or_too_low(length):
    samples = np.resize(SAMPLES, length)
    content = saved("FLAC", samples=samples)
    for count in (length, 0, length - 1, length // 2, length // 4096 * 4096):
        with opened(with_sample_count(content, count)) as recording:
            np.testing.assert_array_equal(recording.read(0, recording.length)[:, 0], samples)
            assert (recording.decoded_bytes == 0) == (count == length)  # Only then is it read in place.


def test_a_flac_with_tags_at_both_ends():
    np.testing.assert_array_equal(decoded(ID3V2 + saved("FLAC") + ID3V1)[0], SAMPLES)


def test_an_mp3_whose_title_is_not_utf8():
    tag = b"TAG" + "Grüße".encode("latin-1").ljust(125, b"\0")
    assert resembles(decoded(mp3() + tag)[0], SAMPLES)


@pytest.mark.parametrize("bit_rates", [(160_000, 32_000), (32_000, 160_000)])
def test_an_mp3_without_a_length_whose_bit_rate_changes(bit_rates):
    first, second = (mp3(bit_rate=bit_rate, write_xing="0") for bit_rate in bit_rates)
    samples, notes = decoded(first + second)
    # A frame has 576 samples and 576 / 8 / 16000 seconds' worth of bytes. The encoder puts 1105 samples in front.
    frames = len(first) // (bit_rates[0] * 576 // 8 // 16000)
    assert (len(samples), notes) == (2 * frames * 576, [faults.LEADING_DELAY])
    assert resembles(samples[frames * 576 + 1105 :][: len(SAMPLES)], SAMPLES)


def test_an_mp3_whose_guessed_length_is_too_high():
    content = mp3(write_xing="0")
    assert soundfile.info(text_file("tagged", ID3V2 + content)).frames > len(content) // 288 * 576
    assert len(decoded(ID3V2 + content)[0]) == len(content) // 288 * 576


def test_an_mp3_that_lacks_its_last_frame_is_counted():
    samples, notes = decoded(mp3()[:-288])
    assert resembles(samples, SAMPLES[: len(samples)]) and len(samples) > len(SAMPLES) - 576
    assert notes == ["that is shorter than its header states"]
    with refused("it is cut short"):
        decoded(mp3()[: -3 * 288])


@pytest.mark.parametrize("frames", [20, 500])
def test_a_whole_mp3_that_states_a_wrong_number_of_frames(frames):
    content = mp3()
    count = content.index(b"Info") + 8
    samples, _ = decoded(content[:count] + struct.pack(">I", frames) + content[count + 4 :])
    assert len(SAMPLES) - 576 < len(samples) < len(SAMPLES) + 1152


def test_an_mp3_with_a_hole():
    content = mp3()
    with refused("it is cut short"):
        decoded(content[:5000] + bytes(2000) + content[7000:])


def test_a_flac_without_a_sample_count_that_is_cut_or_damaged():
    content = bytearray(with_sample_count(saved("FLAC"), 0))
    with refused("it cannot be decoded"):
        decoded(bytes(content[:-1000]))
    content[len(content) // 2] ^= 0xFF
    with refused("cannot be decoded"):
        decoded(bytes(content))


@pytest.mark.parametrize("between", [b"", ID3V1, ID3V1 + ID3V2], ids=len)
def test_two_joined_mp3s(between):
    samples, _ = decoded(mp3() + between + mp3(SAMPLES[::-1].copy()))
    assert resembles(samples[: len(SAMPLES)], SAMPLES)
    # The second keeps its silent first frame and what its encoder put at both ends: 1105 samples in front.
    frames = len(mp3(write_xing="0")) // 288
    second = samples[len(samples) - frames * 576 + 1105 :]
    assert 2 * len(SAMPLES) < len(samples) <= (2 * frames + 1) * 576 - 1105
    assert resembles(second[: len(SAMPLES)], SAMPLES[::-1])


@pytest.mark.parametrize("tag", [b"", ID3V2], ids=len)
@pytest.mark.parametrize("padding", [bytes(1), bytes(100), bytes(3000), b"\xff" * 50], ids=len)
def test_padding_before_the_first_frame_of_an_mp3(tag, padding):
    content = mp3()
    for name in ("file", "file.mp3"):  # Only with that ending does libsndfile look behind the padding.
        samples, notes = decoded(tag + padding + content, name)
        assert resembles(samples, SAMPLES) and notes == []
        with refused("it is cut short"):
            decoded(tag + padding + content[: len(content) // 2], name)


def test_padding_does_not_hide_the_first_of_two_joined_mp3s():
    samples, _ = decoded(bytes(100) + mp3(write_xing="0") + mp3(SAMPLES[::-1].copy()))
    assert resembles(samples[1105:][: len(SAMPLES)], SAMPLES) and len(samples) > 2 * len(SAMPLES)


@pytest.mark.parametrize("between", [b"", ID3V2, bytes(100)], ids=len)
def test_joined_mp3s_of_which_one_is_cut(between):
    whole, cut = mp3(), mp3()[: -20 * 288]
    for first, second in ((whole, cut), (cut, whole)):
        with refused("it is cut short"):
            decoded(first + between + second)


@pytest.mark.parametrize("after", [b"", b"other bytes"])
def test_an_mp3_that_was_copied_from_joined_ones_is_judged_by_its_own_count(after):
    content = bytearray(mp3() + mp3()[: -20 * 288])
    counts = content.index(b"Info") + 8
    content[counts : counts + 8] = struct.pack(">II", len(content) // 288 - 1, len(content))
    assert len(decoded(bytes(content) + after)[0]) > 2 * len(SAMPLES) - 20 * 576


def test_other_bytes_in_an_mp3_are_counted():
    content = mp3()
    samples, notes = decoded(content[:-2880] + b"other bytes" + content[-2880:])
    assert resembles(samples[:30_000], SAMPLES[:30_000])
    assert notes == [faults.SKIPPED_BYTES]


@pytest.mark.parametrize(("container", "subtype"), [("OGG", "VORBIS"), ("OGG", "OPUS"), ("FLAC", "PCM_16")])
def test_other_joined_files(container, subtype):
    parts = [saved(container, subtype), saved(container, subtype, SAMPLES[::-1])]
    expected = np.concatenate([decoded(part)[0] for part in parts])
    assert len(expected) == 2 * len(SAMPLES)
    np.testing.assert_array_equal(decoded(b"".join(parts))[0], expected)


@pytest.mark.slow
def test_long_joined_flacs_of_equal_length():
    noise = np.random.default_rng(0).integers(-(2**15), 2**15, (2, 2_200_000), np.int16)
    parts = [saved("FLAC", samples=samples) for samples in noise]
    assert len(parts[1]) > 2**22
    np.testing.assert_array_equal(decoded(b"".join(parts))[0], noise.ravel())
    with opened(parts[0]) as recording:
        assert recording.decoded_bytes == 0  # One alone is still read in place.


@pytest.mark.parametrize(
    ("container", "codec", "options"),
    [("ipod", "aac", {}), ("mp4", "aac", {"movflags": "empty_moov"}), ("asf", "wmav2", {}), ("flv", "aac", {})],
)
def test_joined_files_of_which_ffmpeg_would_read_only_the_first(container, codec, options):
    content = ffmpeg_file("saved", SAMPLES, container, codec, **options)
    assert len(decoded(content)[0]) > len(SAMPLES) - 1024
    with refused("several audio files in a row"):
        decoded(content * 2)


def test_a_wma_that_is_cut_between_two_packets():
    piped = ffmpeg_file("saved", SAMPLES, "asf", "wmav2", piped=True)
    assert len(decoded(piped)[0]) > len(SAMPLES) - 1024
    with refused("it is cut short"):
        decoded(ffmpeg_file("saved", SAMPLES, "asf", "wmav2", packet_size="3200")[:-6400])


@pytest.mark.parametrize("codec", ["pcm_s16le", "libmp3lame"])
def test_an_avi_that_is_cut_or_damaged(codec):
    content = ffmpeg_file("saved", SAMPLES, "avi", codec)
    for whole in (content, ffmpeg_file("saved", SAMPLES, "avi", codec, piped=True)):
        samples, notes = decoded(whole)
        assert len(samples) >= len(SAMPLES) and set(notes) <= {faults.LEADING_DELAY}
    chunks = content[: content.rindex(b"idx1")].split(b"00wb")
    for cut in (len(content) * 3 // 4, len(b"00wb".join(chunks[:20]))):  # inside a packet, and between two
        with refused("it is cut short"):
            decoded(content[:cut])
    lost = len(b"00wb".join(chunks[:20]))
    assert "that is shorter than its header states" in decoded(content[:lost] + bytes(8) + content[lost + 8 :])[1]


def test_joined_files_that_cannot_be_one_recording():
    for container in ("WAV", "AIFF", "W64", "RF64", "CAF", "AU", "NIST"):
        with refused("several audio files in a row"):
            decoded(saved(container) * 2)
    with refused("changes on the way"):
        decoded(saved("OGG") + saved("OGG", rate=8000))
    with refused("changes on the way"):
        decoded(mp3() + mp3(rate=8000))


@pytest.mark.parametrize("container", ["ipod", "mp4"])
def test_aac_is_not_shifted_by_the_delay_of_its_encoder(container):
    samples, notes = decoded(ffmpeg_file("saved", SAMPLES, container, "aac"))
    assert notes == []
    assert len(SAMPLES) <= len(samples) < len(SAMPLES) + 1024
    assert resembles(samples[: len(SAMPLES)], SAMPLES)


@pytest.mark.parametrize(
    ("container", "options"),
    [("mp4", {"movflags": "empty_moov"}), ("mp4", {"use_editlist": "0"}), ("adts", {}), ("mpegts", {}), ("flv", {})],
)
def test_aac_that_does_not_state_its_delay_is_counted(container, options):
    samples, notes = decoded(ffmpeg_file("saved", SAMPLES, container, "aac", **options))
    assert resembles(samples[1024:][: len(SAMPLES)], SAMPLES)
    assert notes == [faults.LEADING_DELAY]


def test_aac_in_matroska_is_counted_just_if_it_is_shifted():
    samples, notes = decoded(ffmpeg_file("saved", SAMPLES, "matroska", "aac"))  # Older FFmpegs write no delay.
    assert resembles(samples[1024 * (notes == [faults.LEADING_DELAY]) :][: len(SAMPLES)], SAMPLES)


def test_the_first_of_several_audio_streams():
    with av.open("saved", "w", "matroska") as output:
        streams = [output.add_stream("pcm_s16le", rate=16000, layout="mono") for _ in range(2)]
        for stream, samples in zip(streams, (SAMPLES, -SAMPLES)):
            frame = av.AudioFrame.from_ndarray(samples[None], format="s16", layout="mono")
            frame.sample_rate, frame.pts = 16000, 0
            output.mux(stream.encode(frame))
    samples, notes = decoded(Path("saved").read_bytes())
    np.testing.assert_array_equal(samples, SAMPLES)
    assert notes == [faults.SEVERAL_STREAMS]


@pytest.mark.parametrize("name", ["file.raw", "file.ul", "file.mp3"])
def test_a_file_without_a_header_gets_no_made_up_rate(name):
    with refused("it cannot be decoded"):
        open_recording(os.path.abspath(text_file(name, bytes(range(200)) * 20)))


def test_a_playlist_is_not_followed_to_files_that_are_no_inputs():
    text_file("other.wav", saved("WAV"))
    with refused("it cannot be decoded"):
        decoded("ffconcat version 1.0\nfile other.wav\n")


@pytest.mark.slow
def test_a_long_decoded_recording_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(recording_module, "MAX_BYTES_IN_MEMORY", 2**16)
    samples = np.tile(SAMPLES, 75)
    content = with_sample_count(saved("FLAC", samples=samples), 0)
    with tracing_memory():
        with opened(content) as recording:
            np.testing.assert_array_equal(recording.read(len(samples) - 100, 100)[:, 0], samples[-100:])
        assert tracemalloc.get_traced_memory()[1] < samples.nbytes / 4


def sphere(coding):
    fields = f"sample_count -i 4\nsample_n_bytes -i 1\nchannel_count -i 1\nsample_rate -i 8000\n{coding}"
    return f"NIST_1A\n   1024\n{fields}\nend_head\n".ljust(1024).encode()


@pytest.mark.parametrize(
    ("field", "coding"),
    [
        ("sample_coding", "ulaw,embedded-shorten-v2.00"),
        ("sample_coding", "mu-law,embedded-shorten-v1.09"),
        ("sample_coding", "pcm,embedded-wavpack"),
        ("sample_byte_format", "shortpack-v0"),
    ],
)
def test_compressed_sphere_that_no_decoder_knows(field, coding):
    assert len(decoded(sphere("sample_coding -s4 ulaw") + b"abcd")[0]) == 4
    with refused(coding, "sph2pipe"):
        decoded(sphere(f"{field} -s{len(coding)} {coding}") + b"ajkg\2" + bytes(range(200)))


@pytest.mark.parametrize("after", [bytes(500), b"LYRICSBEGIN some words LYRICS200"], ids=len)
def test_bytes_after_the_last_frame_of_an_mp3_are_no_doubt(after):
    samples, notes = decoded(mp3() + after)
    assert resembles(samples[: len(SAMPLES)], SAMPLES) and notes == []
