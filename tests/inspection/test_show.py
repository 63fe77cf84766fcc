from tests.inspection.files import odd, ours


def test_show(cli):
    output = cli("show", ours(), "a")
    assert "[1.5 2. ]" in output
    assert "labels: sil*2 ä" in output
    assert "try one of ['a']" in cli("show", "a.hdf", "aa", status=1)


def test_show_every_kind(cli):
    lines = cli("show", odd(), "s").splitlines()
    assert [line for line in lines if line.startswith("labels")] == ["labels: a|b b|b", "labels: d*3 c", "labels: f"]
    assert {"attention: float32 (4, 2)", "audio: int16 (3, 1)"} <= set(lines)
