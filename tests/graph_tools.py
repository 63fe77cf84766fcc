"""For the graph files of the tests. It is copied beside each, so they import it as ``config.graph_tools``."""

import json
import os

from sisyphus import Job, Task, tk

CONFIG = os.path.dirname(os.path.abspath(__file__))
SETUP = os.path.dirname(CONFIG)
"""The test's own folder, also in a worker."""


def sample(name):
    return tk.Path(os.path.join(os.path.realpath(f"{CONFIG}/sample_data"), name), hash_overwrite=name)


def own_file(name):
    """A file that the test has put into its folder."""
    return tk.Path(os.path.join(SETUP, name), hash_overwrite=name)


def message_of(mistake):
    """Call a function that must fail. Returns the type and the message of its error."""
    try:
        mistake()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return "no error"


class NumberJob(Job):
    """Puts out a number that is not known while the graph is built."""

    def __init__(self, number):
        self.number = number
        self.out_number = self.output_var("number")

    def tasks(self):
        yield Task("run", mini_task=True)

    def run(self):
        self.out_number.set(self.number)


class WriteConfigsJob(Job):
    """Writes several configs in one worker, which is much quicker than a WriteReturnnConfigJob for each."""

    def __init__(self, configs):
        self.configs = configs
        self.out_files = {name: self.output_path(f"{name}.config") for name in configs}

    def tasks(self):
        yield Task("run", mini_task=True)

    def run(self):
        for name, config in self.configs.items():
            config.black_formatting = False
            config.write(self.out_files[name].get_path())


def write_configs(configs):
    """Have the configs written. Returns their files by name."""
    files = WriteConfigsJob(configs).out_files
    for name, file in files.items():
        tk.register_output(f"{name}.config", file)
    return files


def result(value):
    """Hands a value to the test. Paths become their names."""
    with open(os.path.join(SETUP, "result.json"), "w") as file:
        json.dump(value, file, default=lambda path: path.get_path())


ALIGNMENTS, FEATURES = sample("rasr/corpus/alignment.cache.bundle"), sample("rasr/corpus/features.cache.bundle")
CART = sample("rasr/corpus/state-tying.cart-like")
