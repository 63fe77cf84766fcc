from config.graph_tools import SETUP, result
from sisyphus import tk

import i6_hdf_recipes as hdf

corpus, vocab = tk.Path(f"{SETUP}/corpus.xml"), tk.Path(f"{SETUP}/vocab")
subwords = hdf.BlissSubwordSource(corpus, {"vocab_file": vocab, "unknown_label": None}, encoding="iso-8859-2")
jobs = {
    "audio": hdf.BlissAudioDumpHDFJob(corpus, channel="mix", codec="flac", on_unreadable="exclude"),
    "subwords": hdf.DumpHDFJob(subwords),
}
for name, job in jobs.items():
    tk.register_output(name, job.out_hdf_files[0])
not_run = [
    hdf.BlissWordDumpHDFJob(corpus, vocab, encoding="cp437"),
    hdf.BlissSpeakerDumpHDFJob(corpus, speakers=vocab, encoding="cp850"),
]
files = {name: job.out_hdf_files for name, job in jobs.items()}
result([files, [job.recipe.sources[0].encoding for job in not_run]])
