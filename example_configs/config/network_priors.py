"""The priors of a small factored hybrid model, taken from the network itself. Needs PyTorch."""

import torch
from sisyphus import Job, Task, tk

from i6_hdf_recipes import FactoredHybridDumpNextGenHDFJob, HDFReader, NetworkPriorsJob

from .common import sample

FEATURES, CONTEXTS, CENTER_STATES, HIDDEN = 16, 8, 48, 32


class Triphone(torch.nn.Module):
    """The three heads see the encoder's output and an embedding of each label that they are conditioned on."""

    def __init__(self):
        super().__init__()
        self.encoder = torch.nn.Sequential(torch.nn.Linear(FEATURES, HIDDEN), torch.nn.Tanh())
        self.left_embedding = torch.nn.Embedding(CONTEXTS, HIDDEN)
        self.center_embedding = torch.nn.Embedding(CENTER_STATES, HIDDEN)
        self.left_head = torch.nn.Linear(HIDDEN, CONTEXTS)
        self.center_head = torch.nn.Linear(HIDDEN, CENTER_STATES)
        self.right_head = torch.nn.Linear(HIDDEN, CONTEXTS)

    # These four methods are what the priors need. A context is one int for all frames; in training, one per frame.

    def encode(self, features):
        return self.encoder(torch.as_tensor(features))

    def left(self, encoded):
        return self.left_head(encoded).softmax(-1)

    def center(self, encoded, left):
        return self.center_head(encoded + self.left_embedding.weight[left]).softmax(-1)

    def right(self, encoded, left, center):
        contexts = self.left_embedding.weight[left] + self.center_embedding.weight[center]
        return self.right_head(encoded + contexts).softmax(-1)


def load_model(checkpoint):
    """Each task of the priors job calls this once."""
    model = Triphone()
    model.load_state_dict(torch.load(checkpoint, weights_only=True))
    return model.eval().requires_grad_(False)


class TrainJob(Job):
    """A few steps of training, in place of a RETURNN training job."""

    def __init__(self, files):
        self.files = files
        self.out_checkpoint = self.output_path("model.pt")

    def tasks(self):
        yield Task("run", mini_task=True)

    def run(self):
        torch.manual_seed(0)
        model = Triphone()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        with HDFReader(self.files) as reader:
            for data in list(reader.values()) * 5:
                names = "pastLabel", "centerState", "futureLabel"
                left, center, right = (torch.as_tensor(data[name]).long() for name in names)
                encoded = model.encode(data["features"])
                outputs = model.left(encoded), model.center(encoded, left), model.right(encoded, left, center)
                loss = sum(torch.nn.functional.nll_loss(p.log(), y) for p, y in zip(outputs, (left, center, right)))
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        torch.save(model.state_dict(), self.out_checkpoint.get_path())


def py():
    dump = FactoredHybridDumpNextGenHDFJob(
        sample("rasr/corpus/alignment.cache.bundle"),
        sample("rasr/corpus/lexicon.xml"),
        state_classes="word-end",
        features=sample("rasr/corpus/features.cache.bundle"),
    )
    checkpoint = TrainJob(dump.out_hdf_files).out_checkpoint
    priors = NetworkPriorsJob(dump.out_hdf_files, "features", load_model, {"checkpoint": checkpoint}, num_shards=2)
    for path in (checkpoint, priors.out_left_prior, priors.out_center_prior, priors.out_right_prior):
        tk.register_output(f"network_priors/{path.path}", path)
