"""The ids, requirements and refusals of NetworkPriorsJob."""

from config.graph_tools import message_of, result, sample

from i6_hdf_recipes import NetworkPriorsJob


def make_model(**arguments):
    return arguments


def job(function=make_model, *arguments, **options):
    return NetworkPriorsJob(sample("a.hdf"), "x", function, *arguments, **options)


others = [job(make_model, {"checkpoint": sample(name)}) for name in "ab"]
others += [job(share=0.5), job(share=0.5, seed=1), job(context="diphone")]
job().rqmt["gpu"] = 1
result(
    {
        "same": [each._sis_id() for each in (job(), job(make_model, {}), job(share=1.0, context="triphone"))],
        "others": [each._sis_id() for each in others],
        "gpus": {task.name(): task._rqmt.get("gpu", 0) for task in job().tasks()},
        "refusals": {
            "lambda": message_of(lambda: job(lambda: None)),
            "path": message_of(lambda: job(sample("model.pt"))),
            "model_args": message_of(lambda: job(make_model, [1])),
            "context": message_of(lambda: job(context="monophone")),
            "share": message_of(lambda: job(share=2)),
            "num_shards": message_of(lambda: job(num_shards=0)),
        },
    }
)
