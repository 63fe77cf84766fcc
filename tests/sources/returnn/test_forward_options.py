"""The options of a forward source, together with those of its config."""

from i6_hdf_recipes.streams.choice import OutputOptions


def test_the_options_of_the_source_outrank_those_of_the_config():
    config = OutputOptions(["a", "b"], {"a": "int8", "b": "int8"}, {"a": 2, "b": 2})
    source = OutputOptions(["b"], {"b": "int16"}, {"b": 300})
    assert source.with_defaults(config) == OutputOptions(["b"], {"a": "int8", "b": "int16"}, {"a": 2, "b": 300})
    assert OutputOptions(None, None, None).with_defaults(config) == config
