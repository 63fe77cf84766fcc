"""
Allophone files and state tyings, which lead from the labels in an alignment to classes.

An alignment stores an allophone state as a 32-bit id. Its low 26 bits count the lines of the allophone file, and the
next 4 are the HMM state. The state tying then gives the class of that state's name::

    allophone file        state tying           id                name         class
    # 2 allophones        si{#+#}@i@f.0 0
    si{#+#}@i@f           a{b+c}.0 7
    a{b+c}                a{b+c}.1 12           1 << 26 | 1   ->  a{b+c}.1  -> 12

So an id means something only with the allophone file that the alignment was made with: two files with the same
allophones can number them differently. An alignment that embeds its alphabet carries the names, and needs no file.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Sequence

from ...errors import DataError, accents_hint
from ...support.files import AnyPath, path_of, read_lines
from ..index import Scan

ALLOPHONE_BITS = 26
_MAX_STATE = 15
_MAX_CLASS_DIGITS = 10


@dataclass(frozen=True)
class Allophones:
    """The allophone file of a dump. Without arguments, it stands for one that was not given."""

    path: str = ""
    names: Sequence[str] = ()
    fault: str | None = "the alignment has no embedded alphabet; pass the allophone file that it was made with"
    """Why there are no names. It becomes an error only at an alignment that needs them."""

    def state_name(self, label: int) -> str:
        """Return the name of an allophone state, such as ``a{b+c}.1``."""
        if self.fault:
            raise DataError(self.fault)
        state, allophone = divmod(label, 1 << ALLOPHONE_BITS)
        if allophone >= len(self.names) or state > _MAX_STATE:
            raise DataError(
                f"it has state {state} of allophone {allophone}, but {self.path} lists {len(self.names)} allophones; "
                "pass the file that the alignment was made with"
            )
        return f"{self.names[allophone]}.{state}"


@dataclass(frozen=True)
class StateTying:
    path: str
    classes: dict[str, int]
    num_classes: int
    """The largest class plus 1, as in RASR."""

    def class_of(self, state: str) -> int:
        try:
            return self.classes[state]
        except KeyError:
            raise DataError(
                f"the allophone state {state!r} is not in {self.path}{accents_hint(state, self.classes)}; "
                "dump the tying with all allophones"
            ) from None


def read_allophones(path: AnyPath | None, scan: Scan) -> Allophones:
    """Read an allophone file. Alignments that embed their alphabet never use it, so its faults are raised later."""
    if path is None:
        return Allophones()
    try:
        lines = _allophone_lines(scan.declare(path))
    except DataError as error:
        return Allophones(fault=str(error))
    names = list(dict.fromkeys(lines))  # As in RASR, a repeated line gets no index of its own.
    if len(names) < len(lines):
        scan.notes[f"{path_of(path)}: repeated allophones skipped"] += len(lines) - len(names)
    return Allophones(path_of(path), names, fault=None)


def read_state_tying(path: AnyPath, scan: Scan) -> StateTying:
    """Read a dumped state tying, which has an allophone state and its class on each line."""
    name = path_of(scan.declare(path))
    classes: dict[str, int] = {}
    for number, line in read_lines(path):
        if line[0] == "#":
            continue
        fields = line.rsplit(None, 1)
        state, digits = fields[0], fields[-1]
        has_two_fields = len(fields) == 2 and " " not in state and "\t" not in state
        if not has_two_fields or not digits.isdecimal() or len(digits) > _MAX_CLASS_DIGITS:
            raise DataError(
                f"{name}, line {number}: expected an allophone state and a class, like 'a{{b+c}}.0 12', not "
                f"{line[:80]!r}. A CART tree must first be dumped to this format (DumpStateTyingJob)"
            )
        if state not in classes:
            classes[state] = int(digits)
        elif classes[state] == int(digits):
            scan.notes[f"{name}: repeated allophone states skipped"] += 1
        else:
            raise DataError(
                f"{name}, line {number}: the allophone state {state!r} has the class {digits}, but an earlier line "
                f"gives it {classes[state]}; remove one of the two lines, or dump the tying again"
            )
    if not classes:
        raise DataError(f"{name} lists no allophone states; pass a dumped state tying")
    return StateTying(name, classes, max(classes.values()) + 1)


def _allophone_lines(path: AnyPath) -> list[str]:
    lines = []
    for number, line in read_lines(path):
        if line[0] == "#":
            continue
        if "{" not in line or " " in line or "\t" in line:
            raise DataError(
                f"{path_of(path)}, line {number}: expected an allophone like 'a{{b+c}}@i', not {line[:80]!r}"
            )
        lines.append(line)
    return lines
