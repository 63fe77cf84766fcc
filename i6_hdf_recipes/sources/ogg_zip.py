"""The zip files of RETURNN's ``OggZipDataset``."""

from __future__ import annotations

import ast
import functools
import itertools
import os
import re
import warnings
import zipfile
from typing import IO, Any, Iterable, Iterator, NamedTuple, Sequence

from numpy.typing import DTypeLike

from ..audio.faults import UnreadableError
from ..audio.files import AudioFile, read_audio
from ..errors import DataError, MissingFileError, accents_hint, check_choice
from ..streams import DenseStream, Stream, StringStream
from ..support.files import AnyPath, Paths, as_list, decode, existing, first_of, path_of, read_text
from ..support.tags import pack_tags, unpack_tags
from ..support.zip_members import ZIP_ERRORS, read_zip_member
from .audio_files import audio_value, check_audio_options, exclude_or_raise, stream_for_audio, wanted_locations
from .base import Source
from .gather import SequenceData
from .index import current_scan
from .locations import Locations
from .repeats import ON_REPEATED, resolve_repeats

_STREAMS = ("audio", "text")
_LIST_ENDING = ".txt.gz"
_PIECE_SIZE = 2**14
_BETWEEN_ENTRIES = re.compile(r"(?<=\})\s*,\s*(?=\{)")


class _Entry(NamedTuple):
    path: str
    text: str
    name: str | None
    """That of its member. It is None if the zip has text only."""
    member: zipfile.ZipInfo | str
    """If the zip lacks it, what the message adds."""

    @property
    def place(self) -> str:
        return f"{self.path}, member {self.name}"

    def read(self, file: IO[bytes]) -> AudioFile:
        if isinstance(self.member, str):
            raise UnreadableError(f"it is not in the zip{self.member}; correct the list, or make the zip again")
        try:
            data = read_zip_member(file, self.member)
        except ZIP_ERRORS as error:
            raise UnreadableError(f"it cannot be unpacked ({error}); restore the zip") from None
        return read_audio(data)


class OggZipSource(Source):
    """Gives the streams "audio" and "text" with the tags and in the order of ``OggZipDataset``."""

    def __init__(
        self,
        zips: Paths,
        *,
        streams: Iterable[str] | str | None = None,
        content_name: str | Sequence[str] | None = None,
        dtype: DTypeLike | None = None,
        sample_rate: int | None = None,
        on_unreadable: str = "error",
        on_repeated: str = "error",
    ) -> None:
        """
        :param zips: that dataset's ``path``: zip files, and any lists that replace theirs as ``<name>.txt.gz``
        :param streams: "audio", "text" or both; by default all that the zips hold
        :param content_name: the name of the list and the folder in a renamed zip, or one for each of ``zips``
        :param dtype: "int16" or "float32"; by default int16 if the files have 16 bits
        :param sample_rate: store samples at this rate, in place of the files' bytes
        :param on_unreadable: "exclude" leaves out and lists the sequences whose member is missing or damaged
        :param on_repeated: for a tag that comes again, as from a zip that is given twice: "first" or "number"
        """
        check_audio_options(dtype, sample_rate, on_unreadable)
        check_choice("on_repeated", on_repeated, ON_REPEATED)
        self.zips = as_list(zips)
        self.streams = None if streams is None else sorted(set(as_list(streams)))  # type: ignore
        for name in self.stream_names() or ():
            check_choice("streams", name, _STREAMS)
        if len(as_list(content_name)) not in (1, len(self.zips)):
            raise DataError(f"content_name is {content_name!r}; pass one name, or one for each of the zips")
        self.content_name = content_name
        self.dtype = dtype
        self.sample_rate = sample_rate
        self.on_unreadable = on_unreadable
        self.on_repeated = on_repeated

    def stream_names(self) -> list[str] | None:
        return vars(self)["streams"]

    def default_rqmt(self) -> dict[str, float]:
        return {"mem": 4, "time": 4}

    def tags(self) -> Locations:
        names = as_list(self.content_name)
        named = [(path, name or _name_of(path)) for path, name in zip(self.zips, itertools.cycle(names))]
        lists = {name: path for path, name in named if path_of(path).endswith(_LIST_ENDING)}
        zips = [(path, name) for path, name in named if not path_of(path).endswith(_LIST_ENDING)]
        if unused := [path_of(lists[name]) for name in sorted(lists.keys() - {name for _, name in zips})]:
            raise DataError(f"the list {unused[0]} belongs to none of the zips; pass the zip of that name with it")
        if not zips:
            raise DataError("zips is empty; pass at least one zip file")
        pairs = [pair for path, name in zips for pair in self._entries(path, name, lists.get(name))]
        origin, scan = first_of([path for path, _ in zips]), current_scan()
        tags = pack_tags((tag for tag, _ in pairs), origin)
        kept, tags = resolve_repeats(tags, self.on_repeated, origin, scan.notes, scan.wanted)
        entries = zip(unpack_tags(tags), (pairs[position][1] for position in kept))
        found = Locations(entries, origin=origin, file_of=lambda entry: entry.path)
        streams = self.stream_names() or (_STREAMS if any(entry.name for entry in found.values()) else ["text"])
        found.streams = [self._audio_stream(found) if name == "audio" else StringStream(name) for name in streams]
        return found

    def read(self, tags: Locations) -> Iterator[SequenceData]:
        streams = {stream.name: stream for stream in tags.streams or ()}
        value_of = functools.partial(audio_value, sample_rate=self.sample_rate, dtype=self.dtype, notes=tags.notes)
        for path, entries in itertools.groupby(tags.items(), lambda pair: pair[1].path):
            with open(path, "rb") as file:
                for tag, entry in entries:
                    data: dict[str, Any] = {"text": entry.text} if "text" in streams else {}
                    try:
                        if "audio" in streams:
                            data["audio"] = value_of(streams["audio"], entry.read(file))
                    except UnreadableError as error:
                        yield exclude_or_raise(self.on_unreadable, f"sequence {tag!r}", entry.place, error)
                    except DataError as error:
                        raise DataError(f"sequence {tag!r}, {entry.place}: {error}") from None
                    else:
                        yield data

    def _entries(self, given: AnyPath, name: str, list_path: AnyPath | None) -> Iterator[tuple[str, _Entry]]:
        path = os.path.abspath(existing(current_scan().declare(given)))
        if os.path.isdir(path):
            raise DataError(f"{path} is a folder; zip it first")
        try:
            with zipfile.ZipFile(path) as archive:
                members = {member.filename: member for member in archive.infolist() if not member.is_dir()}
                name, where, text = self._find_list(archive, path, name, list_path)
        except DataError:
            raise
        except ZIP_ERRORS as error:
            raise DataError(f"{path} is no zip file, or is damaged ({error}); restore it") from None
        listed = list(_parse_list(text, where))
        if not listed:
            raise DataError(f"{where} has no entries; make the zip again, or leave it out")
        # A zip that was made without audio still names the files.
        has_audio = any(not member.endswith(".txt") for member in members)
        # The dataset's option zip_audio_files_have_name_as_prefix is on, unless the files are found only without it.
        with_name, without = (any(f"{it}{file}" in members for *_, file in listed) for it in (f"{name}/", ""))
        prefix = "" if without and not with_name else f"{name}/"
        for tag, orth, file in listed:
            member = prefix + file if has_audio and file else None
            yield tag, _Entry(path, orth, member, members.get(member or "") or accents_hint(member or "", members))

    def _find_list(self, archive: zipfile.ZipFile, path: str, name: str, given: AnyPath | None) -> tuple[str, str, str]:
        """Return the name of a zip's content, where its list is, and the text of that."""
        members = archive.namelist()
        inside = sorted({member[: -len(".txt")] for member in members if re.fullmatch(r"[^/]+\.txt", member)})
        is_renamed = self.content_name is None and not any(member.startswith(f"{name}/") for member in members)
        if is_renamed and len(inside) == 1:  # A link of another name has the same effect.
            name = inside[0]
        if given is None and name in inside:
            where = f"{path}, member {name}.txt"
            return name, where, decode(archive.read(f"{name}.txt"), where)
        given = given or os.path.join(os.path.dirname(path), name + _LIST_ENDING)
        if not os.path.exists(path_of(given)):
            raise MissingFileError(
                f"the list of {path} is neither its member {name}.txt nor {path_of(given)}; "
                f"pass the list among the zips, or set content_name to one of {inside}"
            )
        return name, path_of(given), read_text(current_scan().declare(given))

    def _audio_stream(self, found: Locations) -> Stream:
        """Describe the audio by the first readable member of each zip and of each file ending."""
        examples: dict[tuple[str, str], AudioFile] = {}
        fault = None
        for tag, entry in wanted_locations(found):
            if entry.name is None:
                raise DataError(f"{entry.path} has no audio for {tag!r}; set streams='text', or leave that zip out")
            kind = entry.path, os.path.splitext(entry.name)[1]
            if kind not in examples:
                try:
                    with open(entry.path, "rb") as file:
                        examples[kind] = entry.read(file)
                except UnreadableError as error:
                    fault = fault or f"{entry.place}: {error}"
                    excluded = exclude_or_raise(self.on_unreadable, f"sequence {tag!r}", entry.place, error)
                    current_scan().excluded[tag] = excluded.reason
        if examples:
            return stream_for_audio("audio", list(examples.values()), sample_rate=self.sample_rate, dtype=self.dtype)
        if fault:
            raise DataError(f"none of the wanted members can be read, such as {fault}")
        return DenseStream("audio", 1)  # No sequence is wanted, which the plan reports.


def _name_of(path: AnyPath) -> str:
    return re.sub(r"\.(zip|txt\.gz)$", "", os.path.basename(path_of(path)))


def _parse_list(text: str, where: str) -> Iterator[tuple[str, str, str | None]]:
    """Yield the tag, text and file of each entry."""
    for number, entry in enumerate(_literals(text, where), start=1):
        fields = entry if isinstance(entry, dict) else {}
        file = fields.get("file")
        tag, orth = fields.get("seq_name", file), fields.get("text")
        if not (isinstance(tag, str) and isinstance(orth, str) and isinstance(file, (str, type(None)))):
            raise DataError(
                f"{where}: entry {number} is {entry!r:.200}; give each a dict with strings for 'text', "
                "and for 'file' or 'seq_name'"
            )
        yield tag, orth, file


def _literals(text: str, where: str) -> Iterator[object]:
    """
    Yield the items of a Python list, which is parsed piece by piece, since its tree takes 50 times its size.

    A piece that was cut inside a string, a comment or an entry is no literal. A longer one is then tried.
    """
    start, size = 0, _PIECE_SIZE
    while start < len(text):
        cut = _BETWEEN_ENTRIES.search(text, start + size)
        piece = "[" * (start > 0) + (text[start : cut.start()] + "]" if cut else text[start:])
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about a backslash that starts no escape
                items = ast.literal_eval(piece.strip())
            if not isinstance(items, list):
                raise ValueError(f"it is a {type(items).__name__}")
        except (SyntaxError, ValueError, TypeError, RecursionError) as error:
            if cut and size < 2**24:
                size *= 4
                continue
            line = text.count("\n", 0, start) + (getattr(error, "lineno", None) or 1)
            raise DataError(
                f"{where} is no Python list of plain dicts, from line {line} on ({getattr(error, 'msg', error)}); "
                "correct it"
            ) from None
        yield from items
        start, size = cut.end() if cut else len(text), _PIECE_SIZE
