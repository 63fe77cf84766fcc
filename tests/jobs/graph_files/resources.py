from config.graph_tools import FEATURES, result

from i6_hdf_recipes import RasrDumpNextGenHDFJob


def asked(job):
    return [[task.rqmt()[key] for key in ("cpu", "mem", "time")] for task in job.tasks()][:2]


job = RasrDumpNextGenHDFJob(features=FEATURES)
default = asked(job)
job.rqmt["mem"] = 12
result([default, asked(job)])
