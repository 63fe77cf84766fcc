"""Finds the streams of equal length in a report that does not list them."""

from config.graph_tools import own_file, result

from i6_hdf_recipes.config.files import Files, checked_groups

files = Files((), own_file("report.json"), planned_groups=[["audio", "classes", "features", "other_audio", "words"]])
result([sorted(group) for group in checked_groups((files,)) if len(group) > 1])
