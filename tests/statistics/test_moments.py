import numpy as np
import pytest

from i6_hdf_recipes import DataWarning, DenseStream, SparseStream
from i6_hdf_recipes.statistics import mean_variance
from i6_hdf_recipes.streams import EncodedAudioStream
from tests.helpers import refused, write


def test_mean_and_variance_over_many_blocks_far_from_zero(cli):
    frames = np.random.default_rng(0).normal([1e8, -3], [1, 5], (400_000, 2))
    parts = np.split(frames, [0, 150_000, 150_001, 300_000])
    files = [write(f"{n}.hdf", [DenseStream("x", 2, "float64")], {str(n): {"x": x}}) for n, x in enumerate(parts)]
    cli("stats", "mean-variance", "out", *files)
    np.testing.assert_allclose(np.loadtxt("out/mean.txt"), frames.mean(0), rtol=1e-12)
    np.testing.assert_allclose(np.loadtxt("out/variance.txt"), frames.var(0), rtol=1e-7)
    np.testing.assert_allclose(np.loadtxt("out/std_dev.txt"), frames.std(0), rtol=1e-7)


@pytest.mark.parametrize(
    ("stream", "words"),
    [
        ("x", ["holds NaN or infinity", "sequence 't'"]),
        ("y", ["does not hold real numbers", "SparseStream 'y'"]),
        ("z", ["'z' has no frames"]),
    ],
)
def test_mistakes(stream, words):
    streams = [DenseStream("x", 1), SparseStream("y", 2), DenseStream("z", 1)]
    with pytest.warns(DataWarning):
        write("a.hdf", streams, {"s": {"x": [[1]], "y": [0], "z": []}, "t": {"x": [[np.nan]], "y": [0], "z": []}})
    with refused(*words, "a.hdf"):
        mean_variance("a.hdf", stream)


def test_values_that_changed_in_the_file_are_noticed():
    path = write("a.hdf", [DenseStream("features", 1)], {"s": {"features": [[1234.5]]}})
    with open(path, "r+b") as file:
        file.seek(file.read().index(np.float32(1234.5).tobytes()))
        file.write(np.float32(1).tobytes())
    with refused("does not match its checksum", "a.hdf"):
        mean_variance(path)


def test_encoded_audio_counts_by_its_samples():
    stream = EncodedAudioStream("audio", codec="flac", sample_rate=8000)
    write("a.hdf", [stream], {"s": {"audio": [[1], [3], [5]]}, "t": {"audio": [[7]]}})
    mean, variance, frames = mean_variance("a.hdf", "audio")
    assert (mean.tolist(), variance.tolist(), frames) == ([4], [5], 4)
