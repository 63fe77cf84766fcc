"""Parallel text: factored source tokens, BPE targets, and a weight per sentence."""

from i6_hdf_recipes import FactoredTokens, Numbers, Subwords, TextDumpHDFJob

from .common import register, sample


def py():
    vocabs = [sample("text/vocab.de.txt"), sample("text/vocab.pos.txt")]
    bpe = {"bpe_file": sample("text/bpe.codes"), "vocab_file": sample("text/bpe.vocab"), "unknown_label": "<unk>"}
    columns = [
        FactoredTokens(["source", "pos"], sample("text/train.factored.de"), vocabs),
        Subwords("target", sample("text/train.en"), bpe),
        Numbers("weight", sample("text/weights.txt")),
    ]
    register("translation", TextDumpHDFJob(columns))
