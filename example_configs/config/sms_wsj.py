"""SMS-WSJ with alignments: a RETURNN config that mixes on the fly, and one that reads a dump. Needs i6_core."""

from i6_core.returnn.config import ReturnnConfig, WriteReturnnConfigJob
from sisyphus import tk

from i6_hdf_recipes import SmsWsjDumpHDFJob, dataset_class

from .common import register, sample


def py():
    corpus = {
        "dataset_name": "train_si284",
        "json_path": sample("sms_wsj/sms_wsj/intermediate_sms_wsj.json"),
        "rasr_classes_hdf": sample("sms_wsj/alignments/train_si284.hdf"),
        "rasr_num_outputs": 41,
        "pad_label": 40,
    }
    job = register("sms_wsj", SmsWsjDumpHDFJob(**corpus, num_shards=2))
    datasets = {
        "on_the_fly": {
            "class": dataset_class("SmsWsjMixtureEarlyAlignmentDataset"),
            **corpus,
            "seq_ordering": "random",
        },
        "dumped": job.dataset(seq_ordering="random"),
    }
    for name, train in datasets.items():
        config = ReturnnConfig({"train": train, "extern_data": job.extern_data()})
        tk.register_output(f"sms_wsj/{name}.config", WriteReturnnConfigJob(config).out_returnn_config_file)
