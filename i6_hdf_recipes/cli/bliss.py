"""dump-audio, dump-transcriptions and dump-speakers."""

from __future__ import annotations

__all__ = ["add_commands"]

import argparse

from ..errors import DataError
from ..sources import BlissAudioSource, BlissPhonemeSource, BlissSpeakerSource, BlissWordSource
from .common import Commands, add_dump_command, run_dump


def add_commands(commands: Commands) -> None:
    audio = add_dump_command(commands, "dump-audio", "dump the samples of a Bliss corpus", _audio, "flat")
    audio.add_argument("--dtype", choices=["int16", "float32"], default="int16")
    audio.add_argument("--channel", metavar="N", type=int, help="from 0 (default: each segment's track)")
    audio.add_argument("--sample-rate", metavar="HZ", type=int, help="resample to this rate")

    summary = "dump the words or phonemes of a Bliss corpus"
    orth = add_dump_command(commands, "dump-transcriptions", summary, _transcriptions, "flat")
    units = orth.add_mutually_exclusive_group(required=True)
    units.add_argument("--vocab", metavar="FILE", help="dump words through this vocabulary")
    units.add_argument("--lexicon", metavar="FILE", help="dump phonemes through this Bliss lexicon")
    orth.add_argument("--unknown", metavar="WORD", help="stands for words that the file lacks")
    orth.add_argument("--word-separator", metavar="WORD", help="a word of the lexicon to put between words")

    speakers = add_dump_command(commands, "dump-speakers", "dump the speakers of a Bliss corpus", _speakers, "flat")
    speakers.add_argument("--speakers", metavar="FILE", help="a vocabulary that numbers them (default: sorted)")

    for parser, default in ((audio, "audio"), (orth, "words or phonemes"), (speakers, "speaker")):
        parser.add_argument("--corpus", metavar="FILE", required=True, help="a Bliss corpus")
        parser.add_argument("--name", help=f"of the stream (default: {default})")


def _audio(args: argparse.Namespace) -> None:
    options = {"dtype": args.dtype, "channel": args.channel, "sample_rate": args.sample_rate}
    run_dump(args, BlissAudioSource(args.corpus, name=args.name or "audio", **options))


def _transcriptions(args: argparse.Namespace) -> None:
    if args.lexicon is not None:
        options = {"word_separator": args.word_separator, "unknown": args.unknown}
        run_dump(args, BlissPhonemeSource(args.corpus, args.lexicon, name=args.name or "phonemes", **options))
    elif args.word_separator is not None:
        raise DataError("--word-separator is for phonemes; pass --lexicon in place of --vocab")
    else:
        run_dump(args, BlissWordSource(args.corpus, args.vocab, name=args.name or "words", unknown=args.unknown))


def _speakers(args: argparse.Namespace) -> None:
    run_dump(args, BlissSpeakerSource(args.corpus, name=args.name or "speaker", speakers=args.speakers))
