"""The sample corpus, and what the i6 datasets gave for it."""

import json
import shutil
import zipfile

import numpy as np
from returnn.datasets import init_dataset

from i6_hdf_recipes.datasets import (
    SmsWsjMixtureEarlyAlignmentDataset,
)
from tests.helpers import (
    SAMPLES,
)

DATA = SAMPLES / "sms_wsj"
CORPUS, FINAL, HDF = DATA / "sms_wsj", DATA / "sms_wsj/sms_wsj.json", DATA / "alignments/cv_dev93.hdf"
EXAMPLES = json.loads(FINAL.read_text())["datasets"]
FIRST = next(iter(EXAMPLES["cv_dev93"]))
ATOL = 8e-9  # one step of float32 at the signals' peak


def options(split="cv_dev93", **changes):
    files = str(DATA / f"alignments/{split}.hdf")
    given = {"json_path": str(FINAL), "rasr_classes_hdf": files, "rasr_num_outputs": 41, "pad_label": 40, **changes}
    return {"dataset_name": split, **given}


def dataset(split="cv_dev93", **changes):
    return init_dataset({"class": SmsWsjMixtureEarlyAlignmentDataset, **options(split, **changes)})


def assert_reference(sequences, split="cv_dev93"):
    assert [tag for tag, _ in sequences] == list(EXAMPLES[split])
    with np.load(DATA / "expected/i6_dataset.npz") as expected:
        for tag, data in sequences:
            assert {key: array.dtype for key, array in data.items()} == dict(
                data="f4", target_signals="f4", target_classes="i4"
            )
            for key, array in data.items():
                assert array.shape == expected[f"{split}/{tag}/{key}"].shape
                np.testing.assert_allclose(array, expected[f"{split}/{tag}/{key}"], rtol=0, atol=ATOL)


def zipped(top, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile("corpus.zip", "w", compression) as archive:
        for path in CORPUS.glob("**/*.wav"):
            archive.write(path, top + str(path.relative_to(CORPUS)))
    return {"zip_cache": "corpus.zip", "json_path": shutil.copy(FINAL, ".")}
