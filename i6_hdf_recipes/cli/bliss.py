"""The commands dump-audio, dump-transcriptions and dump-speakers."""

from __future__ import annotations

import argparse

from ..audio.codecs import CODECS
from ..errors import DataError
from ..sources import BlissAudioSource, BlissPhonemeSource, BlissSpeakerSource, BlissWordSource
from ..sources.audio_files import ON_UNREADABLE
from ..sources.bliss.audio import ON_DOUBTFUL
from ..support.files import with_encoding
from .common import Commands, add_dump_command, options_of, run_dump
from .values import text_file


def add_commands(commands: Commands) -> None:
    audio = add_dump_command(commands, "dump-audio", "dump the samples of a Bliss corpus", _audio, "flat")
    add = audio.add_argument
    add("--dtype", choices=["int16", "float32"], default="int16")
    add("--channel", metavar="N", type=channel, help="from 0, or mix for the mean (default: each segment's track)")
    add("--sample-rate", metavar="HZ", type=int, help="resample to this rate")
    add("--codec", choices=CODECS, help="store each segment encoded (default: as samples)")
    add("--on-unreadable", choices=ON_UNREADABLE, default="error", help="for a missing or damaged recording")
    add("--on-doubtful", choices=ON_DOUBTFUL, default="error", help="for samples that may be shifted or incomplete")

    summary = "dump the words or phonemes of a Bliss corpus"
    orth = add_dump_command(commands, "dump-transcriptions", summary, _transcriptions, "flat")
    units = orth.add_mutually_exclusive_group(required=True)
    units.add_argument("--vocab", metavar="FILE", type=text_file, help="dump words through this vocabulary")
    units.add_argument("--lexicon", metavar="FILE", type=text_file, help="dump phonemes through this Bliss lexicon")
    orth.add_argument("--unknown", metavar="WORD", help="stands for words that the file lacks")
    orth.add_argument("--word-separator", metavar="WORD", help="a word of the lexicon to put between words")

    speakers = add_dump_command(commands, "dump-speakers", "dump the speakers of a Bliss corpus", _speakers, "flat")
    speakers.add_argument("--speakers", metavar="FILE", type=text_file, help="their vocabulary (default: sorted)")

    for parser in (orth, speakers):
        parser.add_argument("--encoding", metavar="NAME", help="of the vocabulary or lexicon, such as iso-8859-2")
    for parser, default in ((audio, "audio"), (orth, "words or phonemes"), (speakers, "speaker")):
        parser.add_argument("--corpus", metavar="FILE", type=text_file, required=True, help="a Bliss corpus")
        parser.add_argument("--name", help=f"of the stream (default: {default})")


def channel(text: str) -> int | str:
    """Parse ``--channel``. argparse names this function in its message for a bad value."""
    return text if text == "mix" else int(text)


def _audio(args: argparse.Namespace) -> None:
    options = options_of(args, "dtype", "channel", "sample_rate", "codec", "on_unreadable", "on_doubtful")
    run_dump(args, BlissAudioSource(args.corpus, name=args.name or "audio", **options))


def _transcriptions(args: argparse.Namespace) -> None:
    if args.lexicon is not None:
        lexicon, options = with_encoding(args.lexicon, args.encoding), options_of(args, "word_separator", "unknown")
        run_dump(args, BlissPhonemeSource(args.corpus, lexicon, name=args.name or "phonemes", **options))
    elif args.word_separator is not None:
        raise DataError("--word-separator is for phonemes; pass --lexicon in place of --vocab")
    else:
        options = options_of(args, "unknown", "encoding")
        run_dump(args, BlissWordSource(args.corpus, args.vocab, name=args.name or "words", **options))


def _speakers(args: argparse.Namespace) -> None:
    options = options_of(args, "speakers", "encoding")
    run_dump(args, BlissSpeakerSource(args.corpus, name=args.name or "speaker", **options))
