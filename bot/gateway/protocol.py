"""The opening lines of a push, and the report that answers one. Pure.

The forge is sent `Push.encoded` and not the lines as they came, so it cannot read in them anything
but what was judged. The format is in gitprotocol-pack(5), under "Reference Update Request".
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

MOST_OPENING_BYTES = 1024 * 1024
LONGEST_REF = 1000

_FLUSH = b"0000"
_LONGEST_PACKET = 65520
_LENGTH = re.compile(b"[0-9a-f]{4}")
_ID = "[0-9a-f]{40}|[0-9a-f]{64}"
_SHALLOW = re.compile(f"shallow ({_ID})")
_UPDATE = re.compile(rf"({_ID}) ({_ID}) ([^\x00-\x20\x7f]{{1,{LONGEST_REF}}})")
_CAPABILITY = re.compile(
    "report-status(-v2)?|side-band-64k|quiet|atomic|ofs-delta|delete-refs|push-options"
    "|object-format=sha(1|256)|(agent|session-id)=[!-~]{1,200}"
)


class NotUnderstoodError(Exception):
    """Its text quotes nothing of the request."""


@dataclass(frozen=True)
class RefUpdate:
    # Commit ids. All zeros stand for none.
    old: str
    new: str
    ref: str

    @property
    def creates(self) -> bool:
        return not self.old.strip("0")

    @property
    def deletes(self) -> bool:
        return not self.new.strip("0")

    @property
    def branch(self) -> str:
        return self.ref.removeprefix("refs/heads/")


@dataclass(frozen=True)
class Push:
    # Empty in the probe that git sends ahead of a large push.
    updates: tuple[RefUpdate, ...] = ()
    capabilities: tuple[str, ...] = ()
    shallow: tuple[str, ...] = ()
    options: tuple[str, ...] = ()

    @property
    def encoded(self) -> bytes:
        lines = [f"{update.old} {update.new} {update.ref}" for update in self.updates]
        lines[:1] = [f"{first}\0 {' '.join(self.capabilities)}" for first in lines[:1]]
        opening = _section([*(f"shallow {commit}" for commit in self.shallow), *lines])
        return opening + (_section(self.options) if "push-options" in self.capabilities else b"")

    @property
    def wants_report(self) -> bool:
        return not {"report-status", "report-status-v2"}.isdisjoint(self.capabilities)

    def report(self, reasons: Mapping[str, str]) -> bytes:
        """Tells git that no ref was updated. Each reason is one line."""
        rest = "not pushed: another ref of this push was refused"
        lines = (f"ng {each.ref} {reasons.get(each.ref, rest)}\n" for each in self.updates)
        report = _section(["unpack ok\n", *lines])
        if "side-band-64k" not in self.capabilities:
            return report
        size = _LONGEST_PACKET - 5
        bands = (b"\1" + report[at : at + size] for at in range(0, len(report), size))
        return b"".join(map(_packet, bands)) + _FLUSH


class PushReader:
    """Takes a body in pieces of any size, until `feed` gives the push."""

    def __init__(self) -> None:
        self._data, self._read = bytearray(), 0
        self._updates: dict[str, RefUpdate] = {}
        self._capabilities: tuple[str, ...] = ()
        self._shallow: list[str] = []
        self._options: list[str] = []
        self._at_options = False

    @property
    def rest(self) -> bytes:
        """What has come after the opening lines: the start of the pack."""
        return bytes(self._data[self._read :])

    def feed(self, piece: bytes) -> Push | None:
        self._data += piece
        while (packet := self._next_packet()) is not None:
            if packet:
                self._take(packet)
            elif "push-options" in self._capabilities and not self._at_options:
                self._at_options = True
            else:
                updates, options = tuple(self._updates.values()), tuple(self._options)
                return Push(updates, self._capabilities, tuple(self._shallow), options)
        return None

    def _next_packet(self) -> bytes | None:
        """Empty for a flush, and None until all of it has come."""
        start = self._read + 4
        if len(self._data) < start:
            return None
        length = bytes(self._data[self._read : start])
        size = int(length, 16) if _LENGTH.fullmatch(length) else -1
        if size and not 4 < size <= _LONGEST_PACKET:
            raise NotUnderstoodError("it is not made of git's packets")
        end = self._read + max(size, 4)
        if end > MOST_OPENING_BYTES:
            raise NotUnderstoodError("its refs and options take more than 1 MiB")
        if len(self._data) < end:
            return None
        self._read = end
        return bytes(self._data[start:end])

    def _take(self, packet: bytes) -> None:
        try:
            line = packet.decode().removesuffix("\n")
        except UnicodeDecodeError:
            raise NotUnderstoodError("a ref or an option is not UTF-8") from None
        if self._at_options:
            if not line or not line.isprintable():
                raise NotUnderstoodError("an option is not a line of text")
            self._options.append(line)
        elif not self._updates and (shallow := _SHALLOW.fullmatch(line)):
            self._shallow.append(shallow[1])
        else:
            self._take_update(line)

    def _take_update(self, line: str) -> None:
        if not self._updates:
            line, _, named = line.partition("\0")
            self._capabilities = tuple(dict.fromkeys(filter(None, named.split(" "))))
            if len(self._capabilities) > 20 or not all(
                map(_CAPABILITY.fullmatch, self._capabilities)
            ):
                raise NotUnderstoodError("it asks for a feature of git that is not known here")
        if line == "push-cert":
            raise NotUnderstoodError("it is signed; push without --signed")
        found = _UPDATE.fullmatch(line)
        digits = 64 if "object-format=sha256" in self._capabilities else 40
        if not found or not len(found[1]) == len(found[2]) == digits:
            raise NotUnderstoodError("a line is not the update of a ref")
        if found[3] in self._updates:
            raise NotUnderstoodError("it names a ref twice")
        self._updates[found[3]] = RefUpdate(*found.groups())


def outcomes(push: Push, answer: bytes) -> dict[str, bool]:
    """Whether each ref was updated, as far as the forge's answer, or its start, says."""
    if "side-band-64k" in push.capabilities:
        answer = b"".join(packet[1:] for packet in _packets_in(answer) if packet[:1] == b"\1")
    lines = (packet.decode(errors="replace").rstrip("\n") for packet in _packets_in(answer))
    words = (line.split(" ") for line in lines if line.startswith(("ok ", "ng ")))
    return {ref: verdict == "ok" for verdict, ref, *_ in words}


def _packets_in(data: bytes) -> Iterator[bytes]:
    """Up to a flush, or to where it breaks off."""
    at = 0
    while _LENGTH.fullmatch(data, at, at + 4):
        start, at = at + 4, at + int(data[at : at + 4], 16)
        if not start <= at <= len(data):
            return
        yield data[start:at]


def _section(lines: Iterable[str]) -> bytes:
    return b"".join(_packet(line.encode()) for line in lines) + _FLUSH


def _packet(data: bytes) -> bytes:
    return b"%04x%b" % (len(data) + 4, data)
