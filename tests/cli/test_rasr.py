import pytest

from tests import rasr_writer as rasr
from tests.helpers import read, text_file, values_of


@pytest.mark.parametrize("untyped", [None, "a.bundle", "tying", "allophones"])
def test_each_small_file_with_its_encoding(cli, untyped):
    rasr.write_archive("łódź", [("s", rasr.alignment_entry([1, 0], b"ALIGNRLE"))])
    files = {
        "--alignment": ("a.bundle", "łódź", "iso-8859-2"),
        "--state-tying": ("tying", "ü{#+#}.0 4\nä{#+#}.0 7\n", "latin-1"),
        "--allophones": ("allophones", "ü{#+#}\nä{#+#}\n", "cp850"),
    }
    flags = []
    for flag, (name, content, encoding) in files.items():
        text_file(name, content.encode(encoding))
        flags += [flag, f"y={name}" if name == untyped else f"y=TextFile({name!r}, encoding={encoding!r})"]
    if untyped:
        message = cli("dump-rasr", "out", *flags, status=1)
        assert f"{untyped}, line 1" in message and "TextFile" in message
    else:
        cli("dump-rasr", "out", *flags)
        assert values_of(read("out"), "y") == [[7, 4]]
