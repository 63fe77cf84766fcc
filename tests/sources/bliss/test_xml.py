import gzip

import pytest

from i6_hdf_recipes import TextFile
from i6_hdf_recipes.sources.bliss.corpus import BlissCorpus
from i6_hdf_recipes.sources.bliss.xml import iterparse
from tests.helpers import refused, text_file

ENTITIES = "".join(f'<!ENTITY e{number + 1} "{f"&e{number};" * 10}">' for number in range(10))


def text_of(path):
    return [element.text for event, element in iterparse(path, "a") if event == "end"]


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("utf8", "utf-8", "żal"),
        ("UTF8", "utf-8", "żal"),
        ("ISO-8859-2", "iso-8859-2", "żal"),
        ("latin1", "latin-1", "müde"),
        ("GB2312", "gb2312", "中文"),
        ("Shift_JIS", "shift_jis", "日本"),
        ("UTF-16", "utf-16", "żal"),
        ("utf8", "utf-8-sig", "żal"),
        ("ISO-8859-1", "utf-8-sig", "müde"),
    ],
)
def test_declared_encodings(declared, actual, text):
    text *= 30_000  # It spans several of the pieces that are read.
    content = f"<?xml version='1.0' encoding='{declared}'?>\n<a>{text}</a>".encode(actual)
    assert text_of(text_file("file", content)) == text_of(text_file("file", gzip.compress(content))) == [text]


def test_a_given_encoding_overrides_the_declared_one():
    head = '<?xml version="1.0" encoding="utf-8"?><corpus name="ż">'
    text_file("part", f'{head}<recording name="ł"><segment/></recording></corpus>'.encode("iso-8859-2"))
    path = text_file("file", f'{head}<include file="part"/></corpus>'.encode("iso-8859-2"))
    assert [segment.tag for segment in BlissCorpus(TextFile(path, "iso-8859-2"))] == ["ż/ł/1"]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("<a><b", "is not valid XML"),
        ("", "is empty"),
        ("<b/>", "holds a <b>, not a <a>"),
        (b'<?xml version="1.0" encoding="utf8"?><a>\xfc</a>', "is not valid XML"),
        ('<?xml version="1.0" encoding="none"?><a/>', "unknown encoding"),
        (gzip.compress(b"<a/>")[:-5], "the gzip data is cut short"),
        (f'<!DOCTYPE a [<!ENTITY e0 "word">{ENTITIES}]><a>&e10;</a>', "amplification"),
    ],
    ids=range(7),
)
def test_bad_files(content, fault):
    with refused(fault, "file.xml"):
        text_of(text_file("file.xml", content))
