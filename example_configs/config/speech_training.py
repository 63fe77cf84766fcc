"""
From a Bliss corpus to a CTC model, with speed perturbation and subwords that are sampled anew in each epoch.

    sis m -r config/speech_training.with_returnn        # with a clone of RETURNN at recipe/returnn
    sis m -r config/speech_training.with_minireturnn    # with one of MiniReturnn at recipe/MiniReturnn

Needs i6_core, PyTorch and the libraries of the extra "audio".
"""

from i6_hdf_recipes import BlissAudioSource, BlissTextSource, DumpHDFJob, HDFData, SpeedPerturbation

from .common import sample, train

MODEL = """
import torch

WINDOW, HOP = 128, 160  # in samples


def get_model(**_):
    return torch.nn.Sequential(
        torch.nn.Conv1d(WINDOW // 2 + 1, 64, 9, padding="same"),
        torch.nn.ReLU(),
        torch.nn.Conv1d(64, extern_data["labels"]["dim"] + 1, 9, padding="same"),  # The last class is the blank.
    )


def ctc_loss(model, samples, num_samples, labels, num_labels):
    window = torch.hann_window(WINDOW, device=samples.device)
    spectrum = torch.stft(samples[:, :, 0], WINDOW, HOP, window=window, return_complex=True)
    log_probs = model(spectrum.abs().log1p()).log_softmax(1).permute(2, 0, 1)
    blank = log_probs.shape[2] - 1
    return torch.nn.functional.ctc_loss(log_probs, labels.long(), num_samples // HOP + 1, num_labels, blank)
"""
RETURNN_STEP = """
import returnn.frontend as rf


def train_step(*, model, extern_data, **_):
    audio, labels = extern_data["raw_audio"], extern_data["labels"]
    num_samples, num_labels = (data.dims[1].dyn_size_ext.raw_tensor for data in (audio, labels))
    loss = ctc_loss(model, audio.raw_tensor, num_samples, labels.raw_tensor, num_labels)
    rf.get_run_ctx().mark_as_loss(loss, "ctc")
"""
MINIRETURNN_STEP = """
def train_step(*, model, data, run_ctx, **_):
    loss = ctc_loss(model, data["raw_audio"], data["raw_audio:size1"], data["labels"], data["labels:size1"])
    run_ctx.mark_as_loss(loss, "ctc", inv_norm_factor=torch.tensor(1))
"""


def options():
    corpus = sample("speech/corpus.xml")
    dump = DumpHDFJob([BlissAudioSource(corpus, codec="flac"), BlissTextSource(corpus)])

    # These two dicts are the `audio` and the `targets` of an OggZipDataset.
    audio = {"features": "raw", "peak_normalization": True, "preemphasis": 0.97}
    targets = {
        "class": "SamplingBytePairEncoding",
        "vocab_file": sample("speech/subwords.vocab"),
        "breadth_prob": 0.1,
        "unknown_label": None,
    }

    def data(audio):
        derived = HDFData(dump).derive("raw_audio", "audio", audio=audio).derive("labels", "text", vocab=targets)
        return derived.select("raw_audio", "labels")

    perturbed = data({**audio, "pre_process": SpeedPerturbation()})
    return {
        "train": perturbed.dataset(seq_ordering="random"),
        "dev": data(audio).dataset(fixed_random_subset=4),  # MiniReturnn needs one.
        "extern_data": perturbed.extern_data(),
        "batch_size": 20_000,  # in samples
        "learning_rate": 0.003,
    }


def with_returnn():
    train("speech_training", "returnn", options(), MODEL + RETURNN_STEP)


def with_minireturnn():
    train("speech_training", "MiniReturnn", options(), MODEL + MINIRETURNN_STEP)
