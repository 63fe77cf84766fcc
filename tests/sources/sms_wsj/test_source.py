"""SMS-WSJ as a source."""

import os
import shutil
import zipfile

import pytest

from i6_hdf_recipes import SmsWsjSource
from tests.helpers import (
    assert_same,
    dumped,
    refused,
    text_file,
)
from tests.planning import planned, written
from tests.sources.sms_wsj.samples import CORPUS, EXAMPLES, FINAL, FIRST, HDF, assert_reference, options, zipped


@pytest.mark.parametrize("precomputed", [True, False])
@pytest.mark.parametrize("from_zip", [True, False])
def test_the_values_are_those_of_the_i6_datasets(from_zip, precomputed):
    place = zipped("top/", zipfile.ZIP_DEFLATED) if from_zip else {}
    sequences, _ = dumped(SmsWsjSource(**options(**place, precomputed=precomputed)), num_shards=2)
    assert_reference(list(sequences.items()))


def test_the_audio_streams_record_their_sample_rate():
    sequences, report = dumped(SmsWsjSource("cv_dev93", FINAL))
    assert list(sequences[FIRST]) == ["data", "target_signals"]
    assert [stream["sample_rate"] for stream in report["streams"].values()] == [8000, 8000]


def test_only_the_wanted_mixtures_need_their_files():
    shutil.copytree(CORPUS, "copy")
    _, second, third = EXAMPLES["cv_dev93"]
    os.remove(f"copy/early/cv_dev93/{second}_0.wav")
    source = SmsWsjSource(**options(json_path="copy/sms_wsj.json"))
    everything, _ = dumped(SmsWsjSource(**options()))
    sequences, _ = dumped(source, segments=text_file("segments", f"{third}\n{FIRST}"))
    assert_same(sequences, {tag: everything[tag] for tag in (third, FIRST)})
    with refused("is neither there nor", f"mixture {second!r}", f"{second}_0.wav"):
        dumped(source)


def test_a_shard_depends_on_the_json_the_alignments_and_its_own_audio():
    shutil.copytree(CORPUS, "copy")
    shutil.copy(HDF, "a.hdf")
    recipe, shards = planned(SmsWsjSource(**options(json_path="copy/sms_wsj.json", rasr_classes_hdf="a.hdf")), 3)
    audio = [f"copy/early/cv_dev93/{FIRST}_{k}.wav" for k in (0, 1)] + [f"copy/observation/cv_dev93/{FIRST}.wav"]
    assert sorted(map(os.path.relpath, shards[0].inputs)) == ["a.hdf", *audio, "copy/sms_wsj.json"]

    # Changes that keep size and time pass the seals, and show that no shard opens these files.
    for path in ("a.hdf", "copy/sms_wsj.json"):
        status = os.stat(path)
        text_file(path, b"?" * status.st_size)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert_reference([pair for shard in shards for pair in written(recipe, shard).items()])
    os.utime(audio[0], (0, 0))
    with refused("was changed", audio[0]):
        written(recipe, shards[0])
    assert len(written(recipe, shards[1])) == 1


def test_a_zip_archive_is_sealed():
    recipe, (shard,) = planned(SmsWsjSource(**options(**zipped(""))))
    os.utime("corpus.zip", (0, 0))
    with refused("was changed", "corpus.zip"):
        written(recipe, shard)
