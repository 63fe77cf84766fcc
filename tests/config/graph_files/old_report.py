"""Finds the streams of equal length in a report of release 1.0, which does not list them."""

from config.graph_tools import SETUP, result

from i6_hdf_recipes.config.headers import read_report

planned = [["audio", "classes", "features", "other_audio", "words"]]
result([group for group in read_report(f"{SETUP}/report.json", None, planned).equal_lengths if len(group) > 1])
