"""The SMS-WSJ mixing recipe written down directly, and a corpus of any size. test_mixing.py checks the recipe."""

import hashlib
import json

import numpy as np
import soundfile
from scipy.signal import fftconvolve


def mix_directly(example, read):
    """The observation, (microphones, T), and the early images, (K, microphones, T)."""
    length, images, early = example["num_samples"]["observation"], [], []
    for k, offset in enumerate(example["offset"]):
        source, rir = (read(example["audio_path"][key][k]) for key in ("original_source", "rir"))
        start = min(np.flatnonzero(np.abs(h) > np.abs(h).max() / 10)[0] for h in rir)
        placed = []
        for response in (rir, rir * (np.arange(rir.shape[1]) < start + 400)):
            signal = np.pad(fftconvolve(source, response, axes=-1), ((0, 0), (offset, length)))
            placed.append(signal[:, start : start + length])
        gain = 10 ** (example["log_weights"][k] / 20) / (71 * placed[0].std())
        images.append(placed[0] * gain)
        early.append(placed[1] * gain)
    speech = sum(images)
    seed = (int(hashlib.md5(example["example_id"].encode()).hexdigest(), 16) - 1) % 2**32
    snr, noise = np.random.RandomState(seed).uniform(20, 30), np.random.RandomState(seed).normal(size=speech.shape)
    return speech + noise * np.sqrt(np.mean(speech**2) / np.mean(noise**2) / 10 ** (snr / 10)), np.array(early)


def read_wav(path):
    return soundfile.read(path, always_2d=True)[0].T


def write_corpus(folder, count, samples, taps):
    """The split "train" with six microphones, written mixtures, and sources of ``samples(random)`` samples."""
    random, examples = np.random.default_rng(0), {}

    def save(name, signal, subtype="FLOAT"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, signal.T, 8000, subtype)
        return str(folder / name)

    for n in range(count):
        lengths = [samples(random), samples(random)]
        rirs = random.normal(size=(2, 6, taps)) * np.exp(-np.arange(taps) / (taps / 6)) * (np.arange(taps) > 20)
        paths = {
            "original_source": [save(f"wsj/s/{n}_{k}.wav", random.normal(size=lengths[k]) / 8) for k in range(2)],
            "rir": [save(f"rirs/train/{n}/h_{k}.wav", rirs[k], "DOUBLE") for k in range(2)],
        }
        example = examples[f"{n}_a{n}_b{n}"] = {
            "example_id": f"{n}_a{n}_b{n}",
            "source_id": [f"a{n}", f"b{n}"],
            "num_samples": {"original_source": lengths, "observation": max(lengths)},
            "offset": [int(random.integers(max(lengths) - length + 1)) for length in lengths],
            "log_weights": [1.5, -1.5],
            "audio_path": paths,
        }
        observation, early = mix_directly(example, read_wav)
        paths["observation"] = save(f"observation/train/{n}.wav", observation)
        paths["speech_reverberation_early"] = [save(f"early/train/{n}_{k}.wav", early[k]) for k in range(2)]
    (folder / "sms_wsj.json").write_text(json.dumps({"datasets": {"train": examples}}))
    return folder / "sms_wsj.json", examples
