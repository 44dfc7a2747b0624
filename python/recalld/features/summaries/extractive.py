"""A summary made of the source's own sentences. It needs no model and invents nothing.

English cue phrases sort sentences into decisions, action items and outcomes. All others compete
as facts, on how specific they are and on how much they add to those already chosen.
"""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from recalld.base import _core
from recalld.protocol.conversations import Summary, Turn
from recalld.text.sentences import sentences
from recalld.text.summary_format import LISTS, MOST_TOPICS

PART_SENTENCES = 3000
MOST_WORDS = 100_000

_CUES = {
    "decisions": re.compile(
        r"\b(?:decid(?:ed|e to)|decision(?=:| is| was)|agreed|settled on|opted|chosen?|we picked"
        r"|(?:go|going|went|stick|sticking) with|let's (?:use|keep|switch|drop|stay)"
        r"|(?:we'll|we will|we're going to) (?:use|keep|switch|drop|stay)|switch(?:ed|ing) to"
        r"|from now on|ruled out)\b"
    ),
    "action_items": re.compile(
        r"^\[ \]|\b(?:to-?do|action items?|next steps?|follow[ -]up|remind me|don't forget"
        r"|(?:i|we|you) (?:still )?(?:need|have) to|needs to|must|deadline|is due|due (?:on|by)"
        r"|by (?:tomorrow|next|end of|(?:mon|tues|wednes|thurs|fri|satur|sun)day)"
        r"|(?:will|'ll) .{1,80}\b(?:tomorrow|later|next week|tonight))\b"
    ),
    "outcomes": re.compile(
        r"^\[x\]|^(?:done|fixed|added|created|updated|removed|shipped|merged|deployed|finished)\b"
        r"|\b(?:i|we)(?:'ve| have)? (?:now |just )?(?:fixed|added|created|updated|removed|shipped"
        r"|merged|deployed|finished|implemented|booked|sent|wrote|written|migrated|resolved)\b"
        r"|\b(?:now (?:works|passes|pass)|tests? (?:now )?pass(?:es|ed)?"
        r"|(?:is|are|was) (?:now )?(?:fixed|done|live|resolved|deployed|merged))\b"
    ),
}
_WORTH_KEEPING = re.compile(
    r"\b(?:remember|note that|important|keep in mind|turns out|learn(?:ed|t)|root cause|because"
    r"|(?:my|our) (?:[\w'-]+ ){1,4}(?:is|are)|i(?: am|'m) |i (?:prefer|like|hate|live|work|use)"
    r"|always|never|allergic|is called|named)\b"
)
_NARRATION = re.compile(
    r"(?:(?:ok(?:ay)?|now|first|next|great|sure|perfect)[,!]? )*"
    r"(?:let me|i'll|i will|i need to|i'm going to|here(?:'s| is| are)|thanks|thank you|hi|hello)\b"
)
_SPECIFIC = re.compile(r"\d+|`|\w[/@_.]\w|(?<=[a-z,] )[A-Z]")
_WORD = re.compile(r"[^\W\d_][\w-]{2,23}(?![\w-])")
_CHATTER = (
    "actually add already always another anything back based best better call check come create"
    " current done else even every everything file first get give going good great got hello help"
    " i'll instead keep know last let like look make maybe mean need never new next now okay one"
    " only out over please put really remember right run said same see seem set show since"
    " something start still sure take tell thank thing think time today try two use using want way"
    " well work yes yet decide decided decision agreed todo user assistant note daily log"
)
_CHATTER_TERMS = frozenset(_core.terms(_CHATTER))


@dataclass(slots=True)
class _Sentence:
    text: str
    terms: frozenset[str]
    kind: str
    """One of `LISTS`; empty if it can only serve as the gist."""
    weight: float
    place: int


class Extractor:
    """Takes turns one by one, in bounded memory: after each part, only its best sentences stay."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: list[_Sentence] = []
        self._fresh: dict[str, _Sentence] = {}
        self._spread: Counter[str] = Counter()
        self._words: Counter[str] = Counter()
        self._count = 0
        self._opening = self._heading = self._anything = ""

    def carry(self, earlier: Summary) -> None:
        """What has earned its place once is not easily displaced."""
        self._opening = next((text for text, _ in sentences(earlier.text)), "")
        self._words.update(dict.fromkeys(earlier.topics, 3))
        for kind in LISTS:
            for rank, text in enumerate(getattr(earlier, kind)):
                weight = 1.5 * _weigh(text, text.lower(), "user") + 2 / (1 + rank)
                self._note(text, frozenset(_core.terms(text)), kind, weight)

    def add(self, turn: Turn) -> None:
        is_first = turn.role == "user" and not self._opening
        self._anything = self._anything or turn.content.strip().partition("\n")[0][:200]
        for text, is_heading in sentences(turn.content):
            lowered = text.lower().replace("’", "'").replace("\xa0", " ")
            words = _WORD.findall(text.lower())
            self._words.update(words * 2 if is_heading or is_first else words)
            terms = frozenset(_core.terms(text))
            if is_heading:
                self._heading = self._heading or text
            elif len(terms) >= 2:
                if turn.role == "user" and not self._opening and len(terms - _CHATTER_TERMS) >= 2:
                    self._opening = text
                kind = _classify(lowered, turn.role)
                self._note(text, terms, kind, _weigh(text, lowered, turn.role) + is_first)

    def finish(self) -> Summary:
        self._end_part(self._most)
        lists = {kind: [s.text for s in self._kept if s.kind == kind] for kind in LISTS}
        topics = self._topics()
        return Summary(
            self._gist(topics),
            lists["facts"],
            lists["decisions"],
            lists["action_items"],
            lists["outcomes"],
            topics,
        )

    def _note(self, text: str, terms: frozenset[str], kind: str, weight: float) -> None:
        self._count += 1
        self._spread.update(terms)
        if kind and terms:
            self._fresh.setdefault(text, _Sentence(text, terms, kind, weight, self._count))
        if self._count % PART_SENTENCES == 0:
            self._end_part(3 * self._most)

    def _end_part(self, most: int) -> None:
        pool, self._fresh = [*self._kept, *self._fresh.values()], {}
        chosen = (self._choose([s for s in pool if s.kind == kind], most) for kind in LISTS)
        self._kept = [sentence for each in chosen for sentence in each]
        for counter in (self._spread, self._words):
            if len(counter) > MOST_WORDS:
                for word, _ in counter.most_common()[MOST_WORDS // 2 :]:
                    del counter[word]

    def _choose(self, pool: list[_Sentence], most: int) -> list[_Sentence]:
        """The best first. A sentence counts only for the words that it adds."""
        covered: set[str] = set()

        def worth(sentence: _Sentence) -> float:
            new = sentence.terms - covered
            rarity = math.fsum(
                math.log(1 + self._count / (self._spread[term] or 1))
                * (0.3 if term.isdigit() else 1)
                for term in new
            )
            return (
                sentence.weight
                * rarity
                / (len(sentence.terms) + 3)
                * len(new)
                / len(sentence.terms)
            )

        heap = [(-worth(sentence), number) for number, sentence in enumerate(pool)]
        heapq.heapify(heap)
        chosen: list[_Sentence] = []
        while heap and len(chosen) < most:
            _, number = heapq.heappop(heap)
            # Worth only falls, so one that still leads after a new look is the best.
            now = worth(pool[number])
            if heap and now < -heap[0][0]:
                heapq.heappush(heap, (-now, number))
            elif now > 0:
                chosen.append(pool[number])
                covered |= pool[number].terms
        return chosen

    def _topics(self) -> list[str]:
        spellings: dict[tuple[str, ...], str] = {}
        counts: Counter[tuple[str, ...]] = Counter()
        for word, count in self._words.most_common(400):
            stems = tuple(_core.terms(word))
            if stems and not _CHATTER_TERMS.issuperset(stems):
                spellings.setdefault(stems, word)
                counts[stems] += count
        return [spellings[stems] for stems, _ in counts.most_common(MOST_TOPICS)]

    def _gist(self, topics: list[str]) -> str:
        """What was asked, and the sentences that say most about the main topics."""
        main = frozenset(_core.terms(" ".join(topics)))
        others = [sentence for sentence in self._kept if sentence.text != self._opening]
        best = heapq.nlargest(
            1 if self._opening else 2,
            others,
            key=lambda s: (len(s.terms & main) + 2 * (s.kind != "facts"), s.weight),
        )
        quotes = [self._opening, *(s.text for s in sorted(best, key=lambda s: s.place))]
        return "\n".join(filter(None, quotes)) or self._heading or self._anything


def _classify(lowered: str, role: str) -> str:
    if lowered.rstrip("*\"')").endswith(("?", "？", ":")):
        return ""
    kind = next((kind for kind, cue in _CUES.items() if cue.search(lowered)), "facts")
    is_narration = role == "assistant" and _NARRATION.match(lowered)
    if is_narration and (kind == "facts" or "need to" in lowered):
        return ""
    return kind


def _weigh(text: str, lowered: str, role: str) -> float:
    specific = min(3, len(_SPECIFIC.findall(text)))
    return 1 + (role != "assistant") + 0.5 * specific + 2 * bool(_WORTH_KEEPING.search(lowered))


def extract(turns: Iterable[Turn], most: int, earlier: Summary | None = None) -> Summary:
    """Up to `most` items in each list, the most important first."""
    extractor = Extractor(most)
    if earlier:
        extractor.carry(earlier)
    for turn in turns:
        extractor.add(turn)
    return extractor.finish()
