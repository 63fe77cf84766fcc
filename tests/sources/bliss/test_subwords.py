import json
import zipfile

import pytest
import sentencepiece

from i6_hdf_recipes import BlissSubwordSource, HDFReader
from i6_hdf_recipes.sources.index import Scan
from tests.helpers import dumped, epoch_of, read, refused, text_file, values_of
from tests.sources.bliss.corpora import transcribed

TEXTS = ["the cat sat", "", "that müde hat", "10\xa0000 cats", "the  \n tac", "xyz at"]
CODES = "#version: 0.2\na t</w>\nt h\nth e</w>\nc at</w>\n"
TOKENS = ["UNK", "</s>", "the", "cat", "at", "th@@", *"acdehmstü0", *(f"{letter}@@" for letter in "acdehmstü01")]


def bpe(**options):
    vocab = text_file("vocab", json.dumps({token: number for number, token in enumerate(TOKENS)}))
    return {"class": "BytePairEncoding", "bpe_file": text_file("codes", CODES), "vocab_file": vocab, **options}


def pieces(**options):
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS[:4]), model_prefix="pieces", vocab_size=25, model_type="bpe", minloglevel=2
    )
    return {"class": "SentencePieces", "model_file": "pieces.model", **options}


def ogg_zip_dataset(vocab):
    """Return RETURNN's labels of the texts, whose white space a corpus tool has put in order."""
    texts = [text.replace("  \n ", " ") for text in TEXTS]
    entries = [{"text": text, "duration": 1.0, "seq_name": str(number)} for number, text in enumerate(texts)]
    with zipfile.ZipFile("out.zip", "w") as archive:
        archive.writestr("out.txt", ascii(entries))
    sequences = epoch_of({"class": "OggZipDataset", "path": "out.zip", "audio": None, "targets": vocab})
    return [data["classes"].tolist() for _, data in sequences]


@pytest.mark.parametrize(
    ("make", "options"), [(bpe, {}), (bpe, {"seq_postfix": [1]}), (pieces, {}), (pieces, {"add_eos": True})]
)
def test_the_labels_are_those_of_ogg_zip_dataset(cli, make, options):
    vocab = make(**options)
    arguments = [f"corpus={transcribed(*TEXTS)}", f"vocab={vocab}"]
    cli("dump", "out", "--num-shards", 2, "--source", "BlissSubwordSource", *arguments)
    assert values_of(read("out"), "subwords") == ogg_zip_dataset(vocab)
    assert HDFReader("out").streams["subwords"].num_classes == (len(TOKENS) if make is bpe else 25)


def test_unknown_tokens():
    path = transcribed("the xy")
    sequences, report = dumped(BlissSubwordSource(path, bpe(), name="bpe", dtype="uint8"))
    assert (values_of(sequences, "bpe"), report["counts"]) == ([[2, 0, 0]], {"stream 'bpe': unknown tokens": 2})
    assert sequences["c/r0/1"]["bpe"].dtype == "uint8"
    with refused("the token 'x@@' is not in the vocabulary", "corpus.xml", "c/r0/1"):
        dumped(BlissSubwordSource(path, bpe(unknown_label=None)))


def test_sampled_splits_do_not_depend_on_the_shards_before():
    vocab = {"class": "SamplingBytePairEncoding", "vocab_file": bpe()["vocab_file"], "breadth_prob": 0.5}
    source = BlissSubwordSource(transcribed("the cat " * 30), vocab)
    index = source.index(Scan("."))
    first, again = (next(source.blocks(index)).data["subwords"].values.tolist() for _ in range(2))
    assert first == again and len(first) > 60


def test_a_path_is_no_description_of_a_vocabulary():
    with refused("pass a dict as in a RETURNN config", "pieces.model"):
        BlissSubwordSource("corpus.xml", "pieces.model")
