import os
import pickle
import random
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest

from i6_hdf_recipes import ArraySource, DataError, dump_hdf
from i6_hdf_recipes.sources.index import Scan
from tests.fuzz import damage, read_source
from tests.graphs import needs_sisyphus, run_graph
from tests.helpers import assert_same, dumped, read, refused, text_file, tracing_memory, values_of
from tests.warm import warm_workers

VECTORS = {"c/b": np.array([1, 2], "f4"), "c/ü": np.array([3, 4], "f4"), "d": np.array([5, 6], "f4")}
FORMS = {"archive": ("a.npz", {}), "folder": ("a", {}), "table": ("a.npy", {"tags": "list"})}


def save_vectors():
    np.savez_compressed("a.npz", **VECTORS)
    np.save("a.npy", np.array(list(VECTORS.values())))
    text_file("list", "c/b\nc/ü\nd")
    os.makedirs("a/c")
    for tag, vector in VECTORS.items():
        np.save(f"a/{tag}.npy", vector)


def source_of(form):
    save_vectors()
    path, options = FORMS[form]
    return ArraySource(path, "e", **options)


def test_three_ways_to_store_arrays(cli):
    save_vectors()
    for number, args in enumerate((["e=a.npz"], ["e=a"], ["e=a/"], ["e=a.npy", "--tags", "list"])):
        cli("dump-arrays", number, "--arrays", *args)
        assert_same(read(str(number)), {tag: {"e": vector} for tag, vector in VECTORS.items()})


@pytest.mark.parametrize("form", FORMS)
def test_some_tags_in_another_order(form):
    sequences, _ = dumped(source_of(form), segments=text_file("wanted", "d\nc/b"), num_shards=2)
    assert_same(sequences, {"d": {"e": [5, 6]}, "c/b": {"e": [1, 2]}})


@pytest.mark.parametrize(
    ("form", "inputs"),
    [("archive", ["a.npz"]), ("folder", ["a/c/b.npy", "a/c/ü.npy", "a/d.npy"]), ("table", ["a.npy", "list"])],
)
def test_the_files_that_are_read_are_inputs(form, inputs):
    source, scan = source_of(form), Scan(".")
    text_file("a/report.json", "{}")
    index = source.index(scan)
    assert {*scan.inputs, *index.sequence_files()} == set(map(os.path.abspath, inputs))


@pytest.mark.parametrize("form", FORMS)
def test_a_shard_needs_neither_the_list_nor_the_directory_nor_the_other_files(form):
    source = source_of(form)
    shard = pickle.loads(pickle.dumps(source.index(Scan("."))[np.array([2])]))
    os.remove("list")
    os.remove("a/c/b.npy")
    os.truncate("a.npz", Path("a.npz").read_bytes().index(b"PK\x01\x02"))
    (block,) = source.blocks(shard)
    assert block.data["e"].values.tolist() == [[5, 6]]


@pytest.mark.parametrize(
    ("array", "options", "expected"),
    [
        (np.array(2.5), {}, 2.5),
        (np.array([1, 0]), {"num_classes": 2}, [1, 0]),
        (np.array([1, 0]), {"kind": "sequence"}, [[1], [0]]),
        (np.array([[1, 2]], ">i4"), {}, [[1, 2]]),
        (np.asfortranarray([[1.0, 2], [3, 4]]), {"dtype": "float32"}, [[1, 2], [3, 4]]),
    ],
)
def test_kinds_of_arrays(array, options, expected):
    np.savez("a.npz", s=array)
    np.save("a.npy", np.array([array * 0, array], array.dtype, order="F"))
    assert values_of(dumped(ArraySource("a.npz", "x", **options))[0], "x") == [expected]
    table = ArraySource("a.npy", "x", tags=text_file("list", "r\ns"), **options)
    assert values_of(dumped(table)[0], "x")[1] == expected


def test_rounding_is_counted():
    np.savez("a.npz", a=np.array([0.1], "f4"), b=np.array([0.5], "f2"), c=np.array([3], "i8"))
    sequences, report = dumped(ArraySource("a.npz", "x", dtype="float16"))
    assert values_of(sequences, "x") == [[0.0999755859375], [0.5], [3]]
    assert report["counts"] == {"values of 'x' rounded to float16": 1}


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2])
def test_archives_of_other_tools(version, method):
    with zipfile.ZipFile("a.zip", "w", method) as archive:
        archive.writestr("README", "no array")
        with archive.open("s.npy", "w") as member:
            np.lib.format.write_array(member, np.array([7, 8]), version)
    sequences, report = dumped(ArraySource("a.zip", "x"))
    assert_same(sequences, {"s": {"x": [7, 8]}})
    assert report["counts"] == {"files in the archive that are no .npy files, and were skipped": 1}


def test_a_dump_inside_the_folder_notices_a_changed_array():
    source = source_of("folder")
    for _ in range(2):
        dump_hdf(source, "a/out")
    np.save("a/d.npy", np.array([7, 8], "f4"))
    os.utime("a/d.npy", (1, 1))
    with refused("holds files from other inputs"):
        dump_hdf(source, "a/out")


def test_linked_folders_are_followed_but_not_in_circles():
    for folder in ("arrays/a", "other"):
        os.makedirs(folder)
        np.save(f"{folder}/1.npy", 0.5)
    os.symlink("../other", "arrays/b")
    os.symlink("../arrays", "other/back")
    assert list(dumped(ArraySource("arrays", "x"))[0]) == ["a/1", "b/1"]


@pytest.mark.parametrize(
    ("arrays", "fault", "detail"),
    [
        ({"s": np.array([{}], object)}, "holds pickled objects", "'s'"),
        ({"s": np.array(["word"])}, "is not a numeric dtype", "'x'"),
        ({"r": np.zeros(2), "s": np.zeros(3)}, "'s': it has the shape (3,)", "kind='sequence'"),
        ({"r": np.zeros(2, "i4"), "s": np.zeros(3, "i4")}, "but the first array is a vector of 2", "num_classes"),
        ({"r": np.zeros(2, "f2"), "s": np.zeros(2, "f4")}, "but the first array is float16", "'s'"),
        ({}, "holds no arrays", ".npz"),
    ],
)
def test_bad_arrays(arrays, fault, detail):
    np.savez("a.npz", **arrays)
    with refused(fault, detail, "a.npz"):
        dumped(ArraySource("a.npz", "x"))


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [(b"\x07\x07\x07", b"\x07\x08\x07", "Bad CRC"), (b"s.npyPK", b"t.npyPK", "not where the zip directory says")],
)
def test_a_damaged_archive(old, new, fault):
    np.savez("a.npz", s=np.full(3, 7, "u1"))
    text_file("a.npz", Path("a.npz").read_bytes().replace(old, new))
    with refused(fault, "a.npz"):
        dumped(ArraySource("a.npz", "x"))


def test_a_member_that_claims_more_bytes_than_the_archive_has():
    np.savez("a.npz", s=np.zeros(1))
    content = bytearray(Path("a.npz").read_bytes())
    size_field = content.index(b"PK\x01\x02") + 20
    content[size_field : size_field + 4] = (2**30).to_bytes(4, "little")
    with refused("'s.npy' would end after the file", "a.npz"):
        dumped(ArraySource(text_file("a.npz", content), "x"))


def test_bad_tables():
    np.save("a.npy", np.zeros((2, 2)))
    np.save("b.npy", np.array([{}], object))
    np.savez("c.npz", s=np.zeros(2))
    one = text_file("list", "s")
    with refused("needs the option tags", "a.npy"):
        dumped(ArraySource("a.npy", "x"))
    with refused("there are 1 tags in list", "a.npy", "(2, 2)"):
        dumped(ArraySource("a.npy", "x", tags=one))
    with refused("holds pickled objects", "b.npy"):
        dumped(ArraySource("b.npy", "x", tags=one))
    with refused("nothing else takes them", "c.npz"):
        dumped(ArraySource("c.npz", "x", tags=one))
    with refused("does not exist", "d.npy"):
        dumped(ArraySource("d.npy", "x", tags=one))
    os.truncate("a.npy", os.path.getsize("a.npy") - 1)
    with refused("it is cut short", "a.npy"):
        dumped(ArraySource("a.npy", "x", tags=text_file("list", "r\ns")))


def test_a_list_of_tags_in_its_encoding():
    np.save("a.npy", np.zeros(1))
    source = ArraySource("a.npy", "x", tags=text_file("list", b"\xb3\xf3d\xbc\n"), encoding="iso8859-2")
    assert list(dumped(source)[0]) == ["łódź"]


# One file of all frames, as fairseq keeps features

FRAMES = np.arange(10, dtype="f4").reshape(5, 2)
MANIFEST = "/data/train\n19/a b.flac\t32000\nrec.1/seg.2\t0\n26/c.WAV\t48000\textra\n"
SPLIT = {"19/a b": {"x": FRAMES[:2]}, "rec.1/seg.2": {"x": FRAMES[:0]}, "26/c": {"x": FRAMES[2:]}}


def fairseq_source(frames=FRAMES, lengths="2\n0\n3\n", manifest=MANIFEST, **options):
    np.save("a.npy", frames)
    text_file("a.tsv", manifest)
    return ArraySource("a.npy", "x", lengths=text_file("a.lengths", lengths), **options)


@pytest.mark.parametrize("manifest", [MANIFEST, "/data/train\n19/a b.flac\nrec.1/seg.2\n26/c.WAV\n"])
def test_a_manifest_also_names_one_row_per_sequence(manifest):
    np.save("a.npy", FRAMES[:3])
    sequences, _ = dumped(ArraySource("a.npy", "x", tags=text_file("a.tsv", manifest)))
    assert_same(sequences, {tag: {"x": row} for tag, row in zip(SPLIT, FRAMES)})


@pytest.mark.parametrize("order", ["C", "F"])
def test_frames_with_the_manifest_beside_them(order):
    source, scan = fairseq_source(np.array(FRAMES, order=order)), Scan(".")
    assert_same(dumped(source, num_shards=3)[0], SPLIT)
    source.index(scan)
    assert sorted(map(os.path.basename, scan.inputs)) == ["a.lengths", "a.npy", "a.tsv"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("list", "19/a b\nrec.1/seg.2\n26/c\n"),
        ("b.tsv", MANIFEST.replace("\n", "\r\n")),
        ("b.tsv", MANIFEST.replace("/data/train", "")),
        ("b.tsv", "/data/train\n19/a b.flac\nrec.1/seg.2\n26/c.WAV\n"),
        ("b.tsv", "train\n19/a b.flac\nrec.1/seg.2\n26/c.WAV\n"),
        ("b.tsv", "/data/train\n19/a b\nrec.1/seg.2\n26/c\n"),
        ("b.tsv", "19/a b\nrec.1/seg.2\n26/c\n"),
        ("b.tsv", MANIFEST.replace("/data/train\n", "")),
        ("b.tsv", MANIFEST.replace("/data/train", "/data/train\t")),
        ("b.tsv", '"/data"\t""\n"19/a b.flac"\t"1"\n"rec.1/seg.2"\t"0"\n"26/c.flac"\t"1"\n'),
    ],
)
def test_frames_with_tags_from_another_file(name, content):
    assert_same(dumped(fairseq_source(manifest="", tags=text_file(name, content)))[0], SPLIT)


def test_the_encoding_covers_the_lengths_and_the_manifest():
    texts = {"lengths": "2\n0\n3\n".encode("utf-16-le"), "manifest": MANIFEST.encode("utf-16-le")}
    assert_same(dumped(fairseq_source(encoding="utf-16-le", **texts))[0], SPLIT)


@needs_sisyphus
def test_frames_and_their_cluster_ids_in_a_job():
    fairseq_source()
    text_file("a.km", "4 4\n\n0 1 2\n")
    sequences = read(run_graph(Path(__file__).parent / "graph_files/fairseq_features.py", warm_workers()))
    clusters = [[4, 4], [], [0, 1, 2]]
    assert_same(sequences, {tag: {**SPLIT[tag], "ids": ids} for tag, ids in zip(SPLIT, clusters)})


def test_frames_with_one_axis():
    clusters = np.array([4, 4, 0, 1, 2])
    assert values_of(dumped(fairseq_source(clusters, num_classes=5))[0], "x") == [[4, 4], [], [0, 1, 2]]
    assert values_of(dumped(fairseq_source(clusters))[0], "x") == [[[4], [4]], [], [[0], [1], [2]]]


@pytest.mark.parametrize(
    ("options", "fault", "detail"),
    [
        ({"lengths": "2\n0\n2\n"}, "add up to 4 frames", "(5, 2)"),
        ({"lengths": "2\n0\n4\n"}, "add up to 6 frames", "a.lengths"),
        ({"lengths": "2\n3\n"}, "has 3 tags, but a.lengths has 2 lengths", "a.tsv"),
        ({"lengths": "3\n-1\n3\n"}, "'-1' is not a number of frames", "a.lengths, line 2"),
        ({"lengths": "2\n0.5\n2.5\n"}, "'0.5' is not a number of frames", "line 2"),
        ({"lengths": f"{2**64}\n2\n3\n"}, "is not a number of frames", "line 1"),
        ({"manifest": "q\nr\ns\nt\n"}, "has 4 tags, but a.lengths has 3 lengths", "a.tsv"),
        ({"manifest": "/data\nr.wav\t1\ns.wav\t1\nt.w"}, "has no second column", "a.tsv, line 4"),
        ({"manifest": "/data\nr.wav\ns.wav\t1\nt.wav"}, "seems to have a second column", "a.tsv, line 3"),
        ({"manifest": "/data\nr.wav;1\ns.wav;1\nt.wav;1"}, "seems to have a second column", "a.tsv, line 2"),
        ({"kind": "vector"}, "with lengths, kind is 'vector'", "'sequence'"),
        ({"frames": np.array(1.0)}, "add up to 5 frames", "shape ()"),
    ],
)
def test_files_that_do_not_fit_the_frames(options, fault, detail):
    with refused(fault, detail):
        dumped(fairseq_source(**options))


def test_frames_without_tags():
    source = fairseq_source()
    os.rename("a.tsv", "b")
    with refused("has no tags", "a.tsv"):
        dumped(source)
    with refused("A manifest's name must end in .tsv"):
        dumped(fairseq_source(tags="b"))


def test_frames_are_not_loaded_as_a_whole():
    manifest = "".join(f"{number}.flac\t1\n" for number in range(400))
    source = fairseq_source(np.zeros((40_000, 256), "f4"), "100\n" * 400, manifest)
    with tracing_memory():
        frames = sum(len(block.data["x"].values) for block in source.blocks(source.index(Scan("."))))
        peak = tracemalloc.get_traced_memory()[1]
    assert frames == 40_000
    assert peak < os.path.getsize("a.npy") / 2


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["a.npy", "a.lengths", "a.tsv"])
def test_a_damaged_file_gives_a_result_or_an_error_that_names_it(name):
    source, refusals = fairseq_source(), 0
    original = Path(name).read_bytes()
    for seed in range(150):
        text_file(name, damage(original, random.Random(seed)))
        try:
            read_source(source)
        except DataError as error:
            assert name in str(error), seed
            refusals += 1
    assert refusals > 30
