"""Quotes as one `<persistent-memory>` text within a budget, or as several of a limited length."""

import html
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from recalld.features.wake.quotes import Quote, Row
from recalld.protocol.memory import LayerInfo
from recalld.text.tokens import BYTES_PER_TOKEN, estimate_tokens

LONGEST_CONTRACT = 1000

_OPEN, _CLOSE = "<persistent-memory>", "</persistent-memory>"
_OPEN_PART = (
    '<persistent-memory part="{}" of="{}" note="Your memory from earlier conversations. Each part '
    'stands alone, and they come in any order.">'
)
_OUR_TAGS = re.compile(
    r"(?i)<(?=[\s/]*+(?:persistent-memory|layer|methodology|budget-warning)\b|\s*+/\s*+$)"
)
_HEADING = re.compile(r"#{1,6} +(.{1,100})")
_LEAST_USEFUL_BYTES = 120


class Block(NamedTuple):
    tag: str
    attributes: str
    lines: list[str]

    def render(self) -> str:
        return "\n".join((f"<{self.tag}{self.attributes}>", *self.lines, f"</{self.tag}>"))


class Fitted(NamedTuple):
    blocks: list[Block]
    layers: list[LayerInfo]


def describe(quote: Quote, shown: Block | None = None, missing: Sequence[Row] = ()) -> LayerInfo:
    size = estimate_tokens("\n".join(text for _, text in quote.rows))
    info = LayerInfo(quote.name, quote.file, quote.path, quote.contract, size, len(missing))
    info.shown_tokens = estimate_tokens(shown.render()) if shown else 0
    info.omitted = (missing[0][0], missing[-1][0]) if missing and missing[0][0] else None
    return info


def render(blocks: list[Block], opening: str = _OPEN) -> str:
    return "\n".join((opening, "\n\n".join(block.render() for block in blocks), _CLOSE))


def fit(guide: str, quotes: list[Quote], problems: list[str], budget: int) -> Fitted:
    """Cuts the largest and least important first, and says what is missing and how to get it."""
    room = int(budget * BYTES_PER_TOKEN)
    notes = [_escaped(problem) for problem in problems]
    guidance = [Block("methodology", "", [guide])]
    whole = [_block(quote, [_escaped(text) for _, text in quote.rows]) for quote in quotes]
    blocks = [*([Block("budget-warning", "", notes)] if notes else []), *guidance, *whole]
    if _size(render(blocks)) <= room:
        return Fitted(blocks, list(map(describe, quotes, whole)))
    if _size(guide) > room // 3:
        guidance = []
    sizes = [_size(block.render()) + 2 for block in whole]
    by_weight = sorted(range(len(quotes)), key=lambda n: -quotes[n].weight)
    count = min(len(quotes), room // _LEAST_USEFUL_BYTES)
    while True:
        kept = sorted(by_weight[:count])
        warning = _warning(budget, [quotes[n] for n in by_weight[count:]], notes, room // 4)
        left = room - _size(render([warning, *guidance]))
        parts: dict[int, dict[int, tuple[int, int]]] = {}
        for n in kept:
            parts.setdefault(quotes[n].part, {})[n] = sizes[n], quotes[n].weight
        wanted = {key: (sum(size for size, _ in part.values()), 1) for key, part in parts.items()}
        shares: dict[int, int] = {}
        for key, share in _shares(wanted, left).items():
            shares |= _shares(parts[key], share)
        cut, unused = {}, 0
        for n, share in shares.items():
            share += unused
            cut[n] = (whole[n], []) if sizes[n] <= share else _cut(quotes[n], share)
            unused = max(share - _size(cut[n][0].render()) - 2, 0)
        blocks = [warning, *guidance, *(cut[n][0] for n in kept)]
        if _size(render(blocks)) <= room or not kept:
            infos = [describe(x, *cut.get(n, (None, x.rows))) for n, x in enumerate(quotes)]
            return Fitted(blocks, infos)
        count -= 1 + count // 20


def in_parts(blocks: list[Block], longest: int, *, tight: bool) -> list[str]:
    """Each is an envelope, as they arrive in any order. Only `tight` splits a short quote."""
    if _length(whole := render(blocks)) <= longest:
        return [whole]
    room = longest - len(render([], _OPEN_PART.format(99, 99)))
    parts: list[list[Block]] = [[]]
    left = room
    for block in blocks:
        length = _length(block.render()) + 2
        if left < length and ((length <= room and not tight) or left < room // 5):
            parts.append([])
            left = room
        for number, piece in enumerate(_pieces(block, left, room)):
            if number:
                parts.append([])
                left = room
            parts[-1].append(piece)
            left -= _length(piece.render()) + 2
    filled = [part for part in parts if part]
    return [
        render(part, _OPEN_PART.format(number, len(filled)))
        for number, part in enumerate(filled, 1)
    ]


def quoted(path: str, text: str, first: int, last: int, day: str) -> Block:
    attributes = f' path="{_attribute(path)}" lines="{first}-{last}" date="{day}"'
    return Block("layer", attributes, [_escaped(text)])


def _pieces(block: Block, first_room: int, room: int) -> Iterator[Block]:
    if _length(block.render()) + 2 <= first_room:
        yield block
        return
    continued, heading = f'{block.attributes} continued="true"', ""
    piece = block._replace(lines=[])
    left = first_room - _length(piece.render()) - 2
    step = room // 4
    for line in block.lines:
        is_short = _length(line) < room // 2
        for text in (
            [line] if is_short else re.findall(f"(?s).{{1,{step}}}(?: |$)|.{{{step}}}", line)
        ):
            if _length(text) + 1 > left:
                yield piece
                under = f' section="{_attribute(heading)}"' * bool(heading)
                piece = Block(block.tag, continued + under, [])
                left = room - _length(piece.render()) - 2
            piece.lines.append(text)
            left -= _length(text) + 1
        if found := _HEADING.match(line):
            heading = found[1]
    yield piece


def _shares(wants: dict[int, tuple[int, int]], room: int) -> dict[int, int]:
    """From each quote's size and weight. What a small one does not need goes to the others."""
    shares, weights = {}, sum(weight for _, weight in wants.values())
    for key, (size, weight) in sorted(wants.items(), key=lambda pair: pair[1][0] / pair[1][1]):
        shares[key] = min(size, max(room * weight // weights, 2 * _LEAST_USEFUL_BYTES))
        room, weights = room - shares[key], weights - weight
    return shares


def _cut(quote: Quote, share: int) -> tuple[Block, list[Row]]:
    """The block, and the lines that it lacks."""
    rows = quote.rows
    widest = _pointer(quote, rows[-1:] * len(rows)) + "0" * len(str(len(rows)))
    room = share - _size(_block(quote, [widest]).render()) - 2
    if room < 0:
        quote = replace(quote, contract=None)
        room = share - _size(_block(quote, [widest]).render()) - 2
    head = _fitting(rows, {"start": room, "both": room // 2, "end": 0}[quote.keeps])
    room -= sum(_size(line) + 1 for line in head)
    tail = [] if quote.keeps == "start" else _fitting(rows[len(head) :][::-1], room)[::-1]
    missing = rows[len(head) : len(rows) - len(tail)]
    middle = [_pointer(quote, missing)] if missing else []
    return _block(quote, [*head, *middle, *tail]), missing


def _fitting(rows: list[Row], room: int) -> list[str]:
    lines = []
    for _, text in rows:
        room -= _size(line := _escaped(text)) + 1
        if room < 0:
            break
        lines.append(line)
    return lines


def _pointer(quote: Quote, missing: list[Row]) -> str:
    first, last = (missing[0][0], missing[-1][0]) if missing else (0, 0)
    span = f":{first}:{last - first + 1}" if first else ""
    command = f"recall get {shlex.quote(quote.file + span)}"
    command += f" --as-of {quote.as_of}" if quote.as_of else ""
    return _escaped(f"[{len(missing)} lines left out: {command}]")


def _warning(budget: int, dropped: list[Quote], notes: list[str], room: int) -> Block:
    lines = [f"Cut to {budget} tokens; `recall wake --budget N` shows more.", *notes]
    if dropped:
        names = list(dict.fromkeys(_escaped(quote.file) for quote in dropped))
        shown = len(_fitting([(0, f"{name} ") for name in names], room - _size(lines[0]) - 50))
        rest = [f"{len(names) - shown} {'more' if shown else 'files'}"] if names[shown:] else []
        lines.append(f"Left out: {', '.join([*names[:shown], *rest])}")
    return Block("budget-warning", "", lines)


def _block(quote: Quote, lines: list[str]) -> Block:
    contract = quote.contract or ""
    if len(contract) > LONGEST_CONTRACT:
        contract = f"{contract[:LONGEST_CONTRACT]}… (the file has the rest)"
    attributes = f' name="{_attribute(quote.name)}" path="{_attribute(quote.path)}"'
    attributes += f' memory="{_attribute(quote.memory)}"' * bool(quote.memory)
    return Block(
        "layer", attributes + (f' contract="{_attribute(contract)}"' * bool(contract)), lines
    )


def _attribute(text: str) -> str:
    return html.escape(text, quote=False).replace('"', "&quot;").replace("\n", "&#10;")


def _escaped(text: str) -> str:
    """Only our own tags: the rest of a note's angle brackets are better left readable."""
    return _OUR_TAGS.sub("&lt;", text) if "<" in text else text


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _length(text: str) -> int:
    """As JavaScript counts."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le", errors="replace")) // 2
