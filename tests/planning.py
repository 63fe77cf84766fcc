"""Takes the steps of a dump one by one, so that a test can change the inputs between them."""

import os
import pickle
import tempfile

from i6_hdf_recipes.dump.plan import make_plan
from i6_hdf_recipes.dump.recipe import Recipe
from i6_hdf_recipes.dump.shard import write_shard
from i6_hdf_recipes.hdf.shards import shard_path
from tests.helpers import read


def planned(source, num_shards=1, segments=None):
    """Returns the recipe, and the shards as a job's tasks would load them."""
    recipe = Recipe(source, segments, num_shards, "flat", None, "error", None)
    return recipe, pickle.loads(pickle.dumps(make_plan(recipe, tempfile.mkdtemp(dir=".")).shards))


def written(recipe, shard):
    folder = tempfile.mkdtemp(dir=os.getcwd())
    write_shard(recipe, shard, folder)
    return read(shard_path(folder, shard.number))
