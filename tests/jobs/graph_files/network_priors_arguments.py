"""The ids, requirements and refusals of NetworkPriorsJob."""

from config.graph_tools import result, sample

from i6_hdf_recipes import DataError, NetworkPriorsJob


def make_model(**arguments):
    return arguments


def job(function=make_model, *arguments, **options):
    return NetworkPriorsJob(sample("a.hdf"), "x", function, *arguments, **options)


def refusal(*arguments, **options):
    try:
        job(*arguments, **options)
    except DataError as error:
        return str(error)


others = [job(make_model, {"checkpoint": sample(name)}) for name in "ab"]
others += [job(share=0.5), job(share=0.5, seed=1), job(context="diphone")]
job().rqmt["gpu"] = 1
result(
    {
        "same": [each._sis_id() for each in (job(), job(make_model, {}), job(share=1.0, context="triphone"))],
        "others": [each._sis_id() for each in others],
        "gpus": {task.name(): task._rqmt.get("gpu", 0) for task in job().tasks()},
        "refusals": [
            refusal(lambda: None),
            refusal(sample("model.pt")),
            refusal(make_model, [1]),
            refusal(context="monophone"),
            refusal(share=2),
            refusal(num_shards=0),
        ],
    }
)
