"""Paths, and lists of them, in the forms that Python, Sisyphus and i6_core give them."""

from __future__ import annotations

import os
from typing import Any, Iterator, Mapping, Sequence, Union

from ...errors import DataError, MissingFileError

AnyPath = Union[str, "os.PathLike[str]"]
"""A string, a ``pathlib.Path``, a Sisyphus path or a :class:`TextFile`."""
Paths = Union[AnyPath, Sequence[AnyPath]]


def path_of(path: AnyPath) -> str:
    """Return the name to open. For a cached Sisyphus path, ``os.fspath`` would give a shell command instead."""
    if hasattr(path, "get_path"):
        return str(path.get_path())
    if not isinstance(path, (str, os.PathLike)):
        raise DataError(f"expected a path, got {path!r}")
    return os.fspath(path)


def existing(path: AnyPath) -> str:
    """Return :func:`path_of` an input, or refuse one that is missing."""
    if not os.path.exists(name := path_of(path)):
        # A job's task runs in a folder of its own, so a relative string leads elsewhere than in the config.
        where = "" if os.path.isabs(name) else f" in {os.getcwd()}"
        raise MissingFileError(f"{name} does not exist{where}; check the path")
    return name


def first_of(paths: Sequence[AnyPath]) -> str:
    """Name a list of files in a message."""
    return path_of(paths[0]) + (f" and {len(paths) - 1} more files" if len(paths) > 1 else "")


def as_list(value: Any) -> list[Any]:
    """
    Return an argument that takes one thing or several as a list.

    i6_core gives the outputs of a job's tasks as a dict by number, a ``MultiPath`` or a ``FlagDependentFlowAttribute``.
    """
    if _is_flow_attribute(value):
        return as_list(_caches_of(value))
    if hasattr(value, "hidden_paths"):
        return _paths_of_tasks(value)
    if _is_numbered(value):
        return [value[number] for number in sorted(value)]
    if isinstance(value, (set, frozenset, Iterator)):
        raise DataError(f"a {type(value).__name__} has no lasting order; pass a list")
    if not isinstance(value, (list, tuple, range)):
        return [value]
    if any(map(_is_flow_attribute, value)):
        # In System.alignments, such a list holds the same segments once for each iteration of a training.
        raise DataError("got a list of FlagDependentFlowAttribute; pass one of them, such as the last with [-1]")
    return list(value)


def stands_for_list(value: Any) -> bool:
    """Say whether a value is a ``MultiPath`` or ``FlagDependentFlowAttribute``, which hashes as its :func:`as_list`."""
    return hasattr(value, "hidden_paths") or _is_flow_attribute(value)


def files_below(folder: str, parents: tuple[str, ...] = ()) -> Iterator[str]:
    """Yield the files in a folder and its subfolders, also in linked ones, in no order."""
    real = os.path.realpath(folder)
    if real in parents:  # A link back to a folder above would be followed for ever.
        return
    for entry in list(os.scandir(folder)):
        if entry.is_dir():
            yield from files_below(entry.path, (*parents, real))
        else:
            yield entry.path


def find_beside(name: str, listed_in: str, *, cwd_first: bool = False) -> str:
    """Resolve a path that a file mentions: in its folder or that of its link target, or else in the working one."""
    folders = [os.path.dirname(os.path.abspath(listed_in)), os.path.dirname(os.path.realpath(listed_in))]
    if cwd_first:
        folders.insert(0, os.getcwd())
    else:
        folders.append(os.getcwd())
    for folder in folders:
        if os.path.exists(os.path.join(folder, name)):
            return os.path.join(folder, name)
    raise MissingFileError(f"{listed_in} names {name!r}, which does not exist; correct the path or restore the file")


def _is_numbered(value: Any) -> bool:
    return isinstance(value, Mapping) and len(value) > 0 and all(type(key) is int for key in value)


def _is_flow_attribute(value: Any) -> bool:
    return hasattr(value, "flag") and isinstance(getattr(value, "alternatives", None), Mapping)


def _caches_of(attribute: Any) -> Any:
    """Choose between the two spellings that a ``FlagDependentFlowAttribute`` has for the same caches."""
    alternatives = attribute.alternatives
    # Without its hidden paths, the first spelling is only a name with $(TASK) in it.
    if hasattr(alternatives.get("task_dependent"), "hidden_paths"):
        return alternatives["task_dependent"]
    if "bundle" in alternatives:
        return alternatives["bundle"]
    raise DataError(
        f"the FlagDependentFlowAttribute names no bundle or list of caches, only {list(alternatives)}; pass the caches"
    )


def _paths_of_tasks(multi_path: Any) -> list[Any]:
    paths = multi_path.hidden_paths
    if isinstance(paths, Mapping):
        return [paths[number] for number in sorted(paths)]
    if isinstance(paths, (list, tuple)):
        return list(paths)
    # SegmentCorpusBySpeakerJob and its like hide one folder, which they fill when they run.
    raise DataError(
        f"the files of {multi_path.path_template} are not known until their job has run; pass a fixed list of files. "
        "For segments, that is SegmentCorpusJob(corpus, n).out_single_segment_files, or for one speaker of "
        "SegmentCorpusBySpeakerJob, out_segment_dir.join_right('speaker.1')"
    )
