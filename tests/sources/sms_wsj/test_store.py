"""Finding and reading the audio files."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest
import soundfile

from tests.helpers import (
    epoch_of,
    refused,
    text_file,
)
from tests.sources.sms_wsj.samples import (
    CORPUS,
    EXAMPLES,
    FIRST,
    assert_reference,
    dataset,
    zipped,
)


@pytest.mark.parametrize("split", EXAMPLES)
@pytest.mark.parametrize("changes", [{}, {"precomputed": False}, {"json_path": CORPUS / "intermediate_sms_wsj.json"}])
def test_values_from_a_moved_folder(split, changes):
    built = dataset(split, **changes)
    assert_reference(epoch_of(built), split)
    assert built.num_outputs == {"data": (1, 2), "target_signals": (2, 2), "target_classes": (41, 1)}
    assert (built.is_data_sparse("target_classes"), built.get_data_shape("target_classes")) == (True, [2])


@pytest.mark.parametrize("precomputed", [True, False])
@pytest.mark.parametrize(
    ("top", "prefix"), [("", "/corpora/sms_wsj/"), ("sms_wsj/", "/corpora"), ("other/", ""), ("a/b/c/", None)]
)
def test_values_from_a_zip(top, prefix, precomputed):
    place = zipped(top, zipfile.ZIP_DEFLATED if top else zipfile.ZIP_STORED)
    assert_reference(epoch_of(dataset(**place, zip_prefix=prefix, precomputed=precomputed)))


def test_the_old_json_with_two_prefixes_and_a_root():
    examples = json.loads(
        (CORPUS / "intermediate_sms_wsj.json").read_text().replace("original_source", "speech_source")
    )
    path = text_file("old.json", json.dumps(examples).replace("/corpora/sms_wsj/rirs", "/elsewhere/a/b/rirs"))
    with refused("neither there nor in the folder of old.json; set corpus_root", FIRST):
        dataset(json_path=path)
    assert_reference(epoch_of(dataset(json_path=path, corpus_root=CORPUS)))


def test_without_the_written_files_it_mixes():
    shutil.copytree(CORPUS, "copy", ignore=shutil.ignore_patterns("early"))
    assert_reference(epoch_of(dataset(json_path="copy/sms_wsj.json")))
    with refused("is neither there nor", "/early/"):
        dataset(json_path="copy/sms_wsj.json", precomputed=True)


def test_a_wav_file_that_is_cut_short():
    shutil.copytree(CORPUS, "copy")
    os.truncate(f"copy/early/cv_dev93/{FIRST}_1.wav", 5000)
    with refused("samples, not", f"{FIRST}_1.wav"):
        epoch_of(dataset(json_path="copy/sms_wsj.json"))


def test_a_wav_file_with_another_sample_rate():
    shutil.copytree(CORPUS, "copy")
    path = f"copy/early/cv_dev93/{FIRST}_1.wav"
    soundfile.write(path, soundfile.read(path)[0], 16000, "FLOAT")
    with refused("is sampled at 16000 Hz, but the split's first file at 8000 Hz", path):
        epoch_of(dataset(json_path="copy/sms_wsj.json"))


def test_a_zip_member_whose_bytes_have_changed():
    place, name = zipped(""), f"early/cv_dev93/{FIRST}_1.wav"
    content = bytearray(Path("corpus.zip").read_bytes())
    content[content.index((CORPUS / name).read_bytes()) + 1000] ^= 1
    text_file("corpus.zip", bytes(content))
    with refused("Bad CRC-32", f"cannot read {name} in", "corpus.zip"):
        epoch_of(dataset(**place))


def test_zip_members_with_extra_fields():
    with zipfile.ZipFile("corpus.zip", "w") as archive:
        for path in CORPUS.glob("**/*.wav"):
            with archive.open(str(path.relative_to(CORPUS)), "w", force_zip64=True) as member:
                member.write(path.read_bytes())
    assert_reference(epoch_of(dataset(zip_cache="corpus.zip")))
