"""What the wording of a query says about the answer that it wants."""

import re
from datetime import date
from functools import cache
from typing import Literal, NamedTuple

from recalld.base import _core
from recalld.text.periods import find_periods

Time = Literal["now", "value", "present", "past", "first"]
"""What holds now; a value that may have changed; any other present; the past; how it began."""

KEYWORD_QUERY_WORDS = 4

_OPENING = (
    r"(?:wh(?:at|o|om|ose|ich|en|ere|y)|how|is|are|was|were|do|does|did|am|can|should|has|have)\b"
)
_QUESTION = rf"\?|？|؟|^\W*{_OPENING}\S* "
_ONLY_NOW = (
    r"\b(?:these days|at the moment|at present|right now|nowadays|currently"
    r"|jetzt|derzeit|maintenant|actuellement|ahora|actualmente|agora)\b|сейчас|теперь"
)
# These say when, and a note that answers has no reason to hold their words.
_TIME_PHRASES = rf"(?i){_ONLY_NOW}|\b(?:at first|originally|initially)\b"
_NOW = (
    rf"{_ONLY_NOW}|\b(?:now|current|latest|newest|most recent(?:ly)?|still|any ?more"
    r"|up[- ]to[- ]date|aktuell\w*|actuel\w*|atual(?:mente)?)\b"
    r"|текущ|актуальн|现在|目前|当前|最新|現在|今は|今の"
)
_WHY = r"\b(?:why|warum|pourquoi)\b|\bpor qu(?:e\b|é|ê)|почему|зачем|为什么|为何|なぜ"
_FIRST = r"\b(?:at first|original(?:ly)?|initial(?:ly)?|earliest)\b"
_USED_TO = re.compile(
    r"(?i)(?<!\bis )(?<!\bare )(?<!\bbe )(?<!\bbeen )(?<!\bbeing )(?<!\bget )(?<!['’]s )\bused to\b"
)
"""Not as in "which tool is used to deploy"."""
_FORMER = re.compile(
    rf"{_USED_TO.pattern}|\b(?:previous(?:ly)?|former(?:ly)?|originally|earlier|in the past"
    r"|back then|no longer|ex|(?<!how )(?<!years )old)\b"
)
# These also say "first" and "in order to", so they need a verb in the past.
_FORMER_IF_PAST = re.compile(r"(?i)\b(?:before|prior|use to)\b")
_PAST_TENSE = re.compile(r"(?i)\b(?:did|was|were|had|\w+ed)\b|\bbefore\W*$")
_PAST = (
    rf"\b(?:did|was|were|had|happened|ago|before|between|previous(?:ly)?|former(?:ly)?)\b|{_WHY}"
    # A sum needs every mention, the old ones too.
    r"|\b(?:across|in total|altogether|how many (?:different|times))\b"
)
_BOUND = r"\b(?:before|after|prior to) "
_ASSISTANT = r"(?:you|assistant|claude|chatgpt|gemini|codex)"
_ASKS_FOR_REPLY = (
    rf"\b(?:(?:did|have|has) (?:the )?{_ASSISTANT}|{_ASSISTANT} (?:said|told|gave|\w+ed))\b"
)

_MONTH = "|".join(name for name in _core.MONTH_NAMES if len(name) == 3)
_REASON = r"\b(?:reason|grund\b|raison|motivo|razão|razón)|причин|原因|理由"
_CAUSE = (
    rf"{_REASON}|caus[ea]|due to|\bwhy\b|so that|\b(?:weil|wegen|parce|porque)\b"
    r"|потому|из-за|因为|由于|ため"
)
_DATE = (
    rf"\b(?:yesterday|last|ago|next|tomorrow|tonight|\w+day|20\d\d)\b|\b(?:{_MONTH})\w*\.? \d"
    rf"|(?:\d\w*|\bin|\bof) (?:{_MONTH})"
)
_ANSWERS = (
    (rf"{_WHY}|{_REASON}|\bwhat cause", _CAUSE),
    (r"^when\b|\bwh(?:at|ich) (?:day|date|month|year)\b|\bdeadline\b", _DATE),
    (r"\bwhat time\b|quelle heure|que hora|во сколько|几点|何時", r"\d:\d\d|\d ?[ap]\.?m\b|noon"),
    (r"\bversi?(?:on|ão|ón)\b|верси|版本|バージョン", r"\d\.\d|\bv\d"),
    (
        r"\b(?:costs?|price|budget|balance|salary|fee|rent|how much .* (?:pay|spend))\b",
        r"(?:\$|€|£|¥|₹) ?\d|\d ?(?:\$|€|£|usd|eur|gbp|chf|dollar|pound|cent)",
    ),
    (r"\b(?:percent(?:age)?|rate|accuracy)\b", r"\d ?(?:%|percent|/|per )"),
    (
        r"\bhow (?:many|much|long|big|often|old|far)\b"
        r"|\b(?:number|port|size|limit|threshold)s?\b"
        r"|\b(?:wie viel|combien|cuánt|quant[oa])|скольк|как часто|多少|多久|几|いくら|いくつ",
        r"(?:^|[^\w#/.:-])\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|once|twice)\b",
    ),
)


class Wording(NamedTuple):
    subject: str
    """The query, less the phrases that only say when."""
    is_question: bool
    """Or any other sentence, as against a few keywords."""
    time: Time
    answer: _core.Pattern | None = None
    """What a line that answers will hold: a number for "how many", a cause for "why"."""
    about_user: float = 0.0
    """How surely it asks what the user said or did. Else a reply answers as often as a message."""

    @classmethod
    def of(cls, text: str) -> "Wording":
        lowered = " ".join(text.lower().split())
        is_asking = _pattern(_QUESTION).is_in(lowered)
        is_question = is_asking or lowered.count(" ") >= KEYWORD_QUERY_WORDS + 1
        answer = next((answer for cue, answer in _ANSWERS if _pattern(cue).is_in(lowered)), None)
        has_phrase = is_asking and '"' not in text and _pattern(_TIME_PHRASES).is_in(lowered)
        subject = re.sub(_TIME_PHRASES, " ", text) if has_phrase else text
        return cls(
            _without_bounds(subject) if _pattern(_BOUND).is_in(lowered) else subject,
            is_question,
            _time(lowered, asks_for_value=answer is not None),
            _pattern(answer) if answer else None,
            _about_user(lowered),
        )


def former_subject(text: str) -> str | None:
    """If it asks for what is true no longer, the query less the words that say so."""
    subject = _FORMER.sub(" ", text)
    if subject != text or (_FORMER_IF_PAST.search(text) and _PAST_TENSE.search(text)):
        return _FORMER_IF_PAST.sub(" ", subject)
    return None


def _without_bounds(text: str) -> str:
    """As a keyword, the date in "before 2026-03-10" would find the one day that is not meant."""
    shorter = text
    for period in find_periods(text, date.today()) if '"' not in text else ():
        if re.match(_BOUND, period.said):
            shorter = re.sub(re.escape(period.said), " ", shorter, flags=re.IGNORECASE)
    return shorter if _core.terms(shorter) else text


def _about_user(lowered: str) -> float:
    if _pattern(_ASKS_FOR_REPLY).is_in(lowered):
        return 0.0
    return 1.0 if _pattern(r"\bi\b").is_in(lowered) else _pattern(r"\bmy\b").is_in(lowered) / 2


def _time(lowered: str, asks_for_value: bool) -> Time:
    if _pattern(_FIRST).is_in(lowered):
        return "first"
    if _pattern(_NOW).is_in(lowered):
        return "now"
    if _pattern(_PAST).is_in(lowered) or _USED_TO.search(lowered):
        return "past"
    return "value" if asks_for_value else "present"


@cache
def _pattern(pattern: str) -> _core.Pattern:
    return _core.Pattern(pattern)
