"""Writes RASR caches, for sizes and faults that the sample files do not have. test_caches.py checks it."""

import gzip
import itertools
import struct

import numpy as np

STAMP = struct.pack("<dd", 0.0, 1.0)


def string(text):
    data = text.encode() if isinstance(text, str) else text
    return struct.pack("<I", len(data)) + data


def var(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + var(number >> 7)


def block(datatype, packets):
    return string(datatype) + struct.pack("<I", len(packets)) + b"".join(packets)


def feature_entry(frames):
    packets = np.zeros(len(frames), [("size", "<u4"), ("values", "<f4", frames.shape[1:]), ("stamp", "<f8", (2,))])
    packets["size"], packets["values"] = frames.shape[1], frames
    return string("vector-f32") + struct.pack("<I", len(frames)) + packets.tobytes()


def alignment_packet(ids, magic=b"AALPHRLE", name_of=None, stamp=STAMP):
    """Run-length coded, with the frame restated after each stretch of single labels, as RASR does."""
    runs = [(label, len(list(run))) for label, run in itertools.groupby(ids)]
    codes, frame = [], 0
    for is_single, group in itertools.groupby(runs, key=lambda run: run[1] == 1):
        group = list(group)
        if is_single:
            pieces = [[label for label, _ in group[start : start + 127]] for start in range(0, len(group), 127)]
        else:
            pieces = [(label, min(128, count - done)) for label, count in group for done in range(0, count, 128)]
        for piece in pieces:
            frame += len(piece) if is_single else piece[1]
            if is_single:
                codes.append(struct.pack(f"<b{len(piece)}I", len(piece), *piece))
                codes += [struct.pack("<bI", 0, frame)] * (frame < len(ids))
            else:
                codes.append(struct.pack("<bI", -piece[1], piece[0]))
    if magic == b"AALPHRLE":
        codes += [var(len(set(ids))), *(var(label) + string(name_of(label)) for label in sorted(set(ids)))]
    return magic + struct.pack("<I", len(ids)) + b"".join(codes) + stamp


def alignment_entry(*args, **kwargs):
    return block("flow-alignment", [alignment_packet(*args, **kwargs)])


def write_archive(path, entries, compress=False):
    """:param entries: pairs of name and content"""
    table = []
    with open(path, "wb") as file:
        file.write(b"SP_ARC1\0\1")
        for name, content in entries:
            stored = gzip.compress(content, 1) if compress else content
            sizes = struct.pack("<II", len(content), len(stored) * compress)
            file.write(b"\x55\xaa\x55\xaa" + string(name))
            table.append(string(name) + struct.pack("<Q", file.tell()) + sizes)
            file.write(sizes + bytes(4) + stored + b"\xaa\x55\xaa\x55")
        start = file.tell()
        file.write(struct.pack("<I", len(table)) + b"".join(table))
        file.write(struct.pack("<IQQ", 0, file.tell(), start))
    return str(path)
