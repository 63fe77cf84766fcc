from config.graph_tools import ALIGNMENTS, CART, FEATURES, result
from sisyphus import tk

from i6_hdf_recipes import RasrDumpNextGenHDFJob

FEATURES.cached = True  # Its str() is now a shell command.
job = RasrDumpNextGenHDFJob(ALIGNMENTS, FEATURES, state_tying=CART, num_shards=3, parallel=2)
tk.register_output("report", job.out_report)
outputs = {name: value for name, value in vars(job).items() if name.startswith("out_")}
result({"tasks": [len(task.task_ids()) for task in job.tasks()], **outputs})
