"""Secrets that their label gives away: in settings, code, commands, markdown and sentences.

The plainer the label and the way that it is joined to a value, the less the value needs to look
like a secret. Every pattern is bounded, so the time is linear in the text.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto

from recalld.text.secrets.sentences import PASSWORDS

_NAME_AND_VALUE = re.compile(
    r"""(?:name|key)["']{0,2}: ?["']{0,2}([\w.-]{1,80}+)["']{0,2},?\s{0,80}+"""
    r"""["']{0,2}(?:parameter)?value["']{0,2}: ?([^\n]{1,400})""",
    re.IGNORECASE,
)
_TABLE = re.compile(
    r"^[ \t]{0,20}+\|(.{1,2000}+)\n[ \t]{0,20}+\|[ \t:|-]++\n((?:[ \t]{0,20}+\|.*+\n?)++)",
    re.MULTILINE,
)
_CELL = re.compile(r"\|([^|\n]*)")
_SECRET_COLUMN = re.compile(
    r"(?:password|passphrase|pwd|pin|secret|token|(?:api|access|secret)[ _-]?key)$", re.IGNORECASE
)
# A deployment guide lists its secrets by their variables' names.
_VARIABLE = re.compile(r"[ *`]*+[A-Z]++\d?(?:_[A-Z]++\d?)++[ *`]*+")


class _Kind(Enum):
    PASSWORD = auto()
    """People choose these, so even a word can be one."""
    PIN = auto()
    TOKEN = auto()
    ANY_KEY = auto()
    """`key` alone more often names the key of a table, a tag or a file."""


_PASSWORDS = f"{PASSWORDS}|passwd|pass|pwd|pw|psk|비밀번호"
_LABEL = re.compile(rf"{_PASSWORDS}|pin|secret|token|credentials?|creds|auth|key|pat|密钥")
_ALSO_ENDS_WORDS = {"pass", "pw", "psk", "pin", "auth", "key", "pat", "senha"}
_SECRET_KEY = re.compile(
    r"(?:api|access|secret|private|auth|app|master|signing|encryption|licen[sc]e|account|admin"
    r"|service|subscription|deploy|recovery)[ _.-]?$"
)
_NOT_SECRET = re.compile(
    r"(?:public|pub|primary|foreign|sort|partition|cache|idempotency|next[a-z]*|page|pagination"
    r"|starting|continuation|request)[ _.-]?$"
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:id|name|ur[il]|file|path|dir|type|arn|len|length|size|count|limit|ttl|expir|version"
    r"|policy|alg|field|header|env|endpoint|prefix|mode|method|format|hint|usage)"
)
_JOINT = re.compile(
    r"""(?P<suffix>(?:_[a-z\d]{1,12}+|\d{1,3}+){0,2}+)(?![a-z])
    (?:\ (?:for|of|to|on|at)\ [\w.@'’ -]{1,40}?(?=[*_]{0,2}:|\ is\ |\ =)|\ \([^()\n]{1,30}\))?
    [*_`"'\]]{0,4}+
    (?:
        (?P<assigns>[ \t]{0,40}+(?::\ ?str(?:ing)?\ ?=|:=|=>|[:=：])(?![=:])|>(?=[^\s<]{1,200}</))
        (?:[*_]{1,2}(?=\s))?[ \t]{0,40}+(?P<below>\n\s{0,40}+(?:```\w{0,10}\n)?)?
      | (?:\ (?:is|was)(?:\ now)?:?|\ (?:set\ |changed\ )?to|[ \t]{0,40}+(?:\||->|→|[-–—](?=\ ))
        |["']?,(?=\ ?["'])|是|(?=\ ))[ \t]{0,40}+
    )
    \*{0,2}(?P<quote>["'`“‘]{0,2}+)""",
    re.VERBOSE,
)
_CLOSERS = {'"': '"', "'": "'", "`": "`", "“": "”", "‘": "’"}
_LONGEST_JUDGED = 200
_BARE_VALUE = re.compile(r'(?:[^\s`<"，。、；）]++|<(?!/)|"(?!"))*+')
_PUNCTUATION = ".,;:?)]}*|\"'\\”’"

_STANDS_IN = re.compile(
    r"""\$(?:[({]|[A-Z_][A-Z\d_]*$|[a-z_]+$|[A-Za-z]+_|env:)|[<\[{(].*[>\]})]$
    |[<{][\w -]+[>}](?!\w)|!(?:Sub|Ref)$|.*\]\(|!\[|[<\[{]+[A-Za-z_ -]*$|%\(?\w+[%)]
    |/[A-Z]?[a-z._-]+(?:/|$)|[.~]{1,2}/|[a-z]{2,10}://|arn:|(?:\W|[xX])+$|.*(?:\*{3}|\.{3}|…|\[masked)
    |(?i:(?:your|my|the|some|new|old|enter|insert|replace)[a-z _-]*
        (?:pass|password|key|token|secret|here)$)""",
    re.VERBOSE,
)
_CODE = re.compile(
    r"[A-Za-z_]+[(\[<](?!.*[)\]>]\w)|[A-Za-z_]\w*[_.][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+\d?)+!?$"
    r"|[A-Za-z]*(?:_[A-Za-z]+)+$"
)
_DOTTED_WORDS = re.compile(r"[A-Z][a-z]+(?:\.[A-Z][a-z]+)+\d?!?")
_ANOTHER_SETTING = re.compile(r"--[a-z]|[A-Za-z][\w-]*=[^=]")
_PLAIN_WORDS = re.compile(
    r"(?:string|secret|password|passphrase|required|optional|unchanged|changed|unknown|undefined"
    r"|enabled|disabled|boolean|hidden|redacted|removed|missing|invalid|correct|incorrect|expired"
    r"|default|forgotten|updated|protected|encrypted|example|false|true|null|none|value)",
    re.IGNORECASE,
)
_MEASURE = re.compile(r"[\d.,/-]++[a-z]+(?:-[a-z]+)*|[A-Za-z]+-?\d+-[a-z]+")
_NUMBERS = re.compile(r"\d*+[./:%-][\d.,/:%-]*")
_DIGIT_BESIDE_LETTER = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)")
_CAPITAL_AFTER_LETTER = re.compile(r"(?<![a-z]{3})(?<=[a-z])[A-Z]")
_SYMBOL_INSIDE = re.compile(r"[!@#$%^&*+=?~].|.[@#$%^&+]")

# Each runs only if its cue, which costs far less, is in the text.
_BY_POSITION = {
    "://": re.compile(
        r"://[^\s/:@]{0,100}:(?![$<{\[]|\w*port\b|\d+[/?])(?=[^@]{3}|\S{0,2}@[^\s/]{1,200}@)([^\s/]{1,200}(?:/[^\s/@]{1,60}){0,3})@(?=[\w\[])"
    ),
    "hooks": re.compile(r"(?:hooks\.slack\.com/services/|discord\.com/api/webhooks/)([\w/-]{20,})"),
    "bearer ": re.compile(r"bearer (?=[^\s\"']{0,200}\d)([\w.~+/=-]{16,})"),
    "authorization": re.compile(
        r"authorization[\"']{0,2}: ?[\"']{0,2}(?:basic|token|bot|apikey) ([\w.+/=-]{8,})"
    ),
    "cookie: ": re.compile(r"cookie: [\w.-]{1,60}=([\w%+/=.-]{16,})"),
    "curl ": re.compile(
        r" (?:-u ?|--user[ =])[\"']?[\w.@-]{1,100}:(?![$<{\[]|\d+\b)([^\s\"']{3,})"
    ),
    "mysql": re.compile(r"mysql\w{0,8} [^\n]{0,200}? -p[\"']?(?![$<{\[])([^\s\"']{4,})"),
    "login": re.compile(
        r"\b(?:docker|podman|az|oc) login[^\n]{0,200}? -p [\"']?(?![$<{\[])([^\s\"']{4,})"
    ),
    "sshpass": re.compile(r"sshpass -p ?[\"']?(?![$<{\[])([^\s\"']{4,})"),
    "redis-cli": re.compile(r"redis-cli[^\n]{0,200}? -a [\"']?(?![$<{\[])([^\s\"']{4,})"),
    "identified by": re.compile(r"identified by [\"'](?![$<{\[])([^\n\"']{4,200})"),
}


def find_labelled(text: str) -> Iterator[tuple[int, int]]:
    lowered = text.replace("İ", "i").lower()  # The one letter whose lower case is longer.
    for cue, pattern in _BY_POSITION.items():
        if cue in lowered:
            yield from (found.span(1) for found in pattern.finditer(lowered))
    position = 0
    while label := _LABEL.search(lowered, position):
        position = label.end()
        joint = _JOINT.match(lowered, position)
        kind = _kind_of(text, label) if joint else None
        if joint and kind and (end := _end_of_secret(text, label, joint, kind)):
            yield joint.end(), end
            position = end


def _kind_of(text: str, label: re.Match[str]) -> _Kind | None:
    word, start = label[0], label.start()
    before = label.string[max(0, start - 20) : start]
    if word == "key" and before.endswith("user.signing"):
        return None  # git's name for the id of a public key.
    if word == "key" and _SECRET_KEY.search(before):
        return _Kind.TOKEN
    starts_word = not before[-1:].isalpha() or text[start].isupper() > text[start - 1].isupper()
    if word in _ALSO_ENDS_WORDS and not (starts_word or before.endswith("db")):
        return None
    if word == "key" and text.startswith("_KEY", max(0, start - 1)):
        return None if _NOT_SECRET.search(before) else _Kind.TOKEN
    if word in ("pass", "pwd") and before.endswith(" ") and before[-2:-1].isalpha():
        return _Kind.TOKEN  # In a sentence, as in "the first pass" or "run pwd".
    if re.fullmatch(_PASSWORDS, word):
        return _Kind.PASSWORD
    if _NOT_SECRET.search(before) or (word == "token" and before.endswith("client")):
        return None
    if word == "secret" and before.endswith(":"):
        return None  # Part of a resource's name, as in an ARN.
    if word in ("key", "auth", "pat", "credential"):
        return _Kind.ANY_KEY
    return _Kind.PIN if word == "pin" else _Kind.TOKEN


def _end_of_secret(text: str, label: re.Match[str], joint: re.Match[str], kind: _Kind) -> int:
    """Zero if what follows the label is no secret."""
    start = joint.end()
    if _ABOUT_A_SECRET.search(joint["suffix"]):
        return 0
    ahead = text[start : start + _LONGEST_JUDGED].partition("\n")[0]
    value, closer, _ = ahead.partition(_CLOSERS.get(joint["quote"][-1:], "\n"))
    is_quoted = bool(closer)
    if not is_quoted:
        value = _bare_value(ahead, 0, len(ahead))
        if re.search(r"[?&;][\w-]*$", text[max(0, label.start() - 30) : label.start()]):
            value = re.split(r"[&;]\w+=", value)[0]  # One of a URL's or a connection's settings.
    is_phrase = _DOTTED_WORDS.fullmatch(value) and not _LABEL.search(value.lower())
    is_code = _CODE.match(value) and not is_quoted and not (is_phrase and kind is _Kind.PASSWORD)
    if not value or _STANDS_IN.match(value) or is_code:
        return 0
    is_assigned = bool(joint["assigns"]) and not joint["below"]
    if not is_assigned and _ANOTHER_SETTING.match(value):
        return 0
    is_stated = is_assigned or (is_quoted and " is" in joint[0])
    rest = ahead[len(value) :].strip(" *|")
    ends_sentence = kind is _Kind.PASSWORD and value.islower() and rest[:2] in (". ", "! ")
    is_alone = is_stated and (is_quoted or not rest or ends_sentence)
    is_variable = text[start - 1] == "=" and text[label.start() : label.end()].isupper()
    is_words = _is_secret_in_words(value, kind, is_alone, is_variable)
    if not (is_words or _looks_secret(value, kind, is_assigned)):
        return 0
    is_cut = len(value) > _LONGEST_JUDGED - 10 and not is_quoted
    return start + len(_bare_value(text, start, len(text)) if is_cut else value)


def _bare_value(text: str, start: int, end: int) -> str:
    found = _BARE_VALUE.match(text, start, end)
    return found[0].rstrip(_PUNCTUATION) if found else ""


def _is_secret_in_words(value: str, kind: _Kind, is_alone: bool, is_variable: bool) -> bool:
    """Only where nothing else can be meant: alone on its line or in quotes, or as in `NAME=`."""
    if not value.isascii() or _PLAIN_WORDS.fullmatch(value):
        return False
    if kind is _Kind.PASSWORD:
        return (is_alone or is_variable) and len(value) >= 6
    if kind is not _Kind.TOKEN or value.isdigit():
        return False
    is_one_long_word = len(value) >= 16 and value.isalpha() and value.islower()
    return (is_variable and len(value) >= 8) or (is_alone and is_one_long_word)


def _looks_secret(value: str, kind: _Kind, is_assigned: bool) -> bool:
    if kind is _Kind.PIN:
        return value.isdigit() and 4 <= len(value) <= 12
    if " " in value or _NUMBERS.fullmatch(value) or (not is_assigned and _MEASURE.fullmatch(value)):
        return False
    if kind is _Kind.PASSWORD:
        is_odd = _has_digit(value) or _SYMBOL_INSIDE.search(value) or _looks_random(value)
        return bool(is_odd) and len(value) >= (4 if is_assigned else 6)
    if kind is _Kind.TOKEN and is_assigned and _has_digit(value):
        return len(value) >= (12 if value.replace(",", "").isdigit() else 8)
    return _looks_random(value) and (kind is _Kind.TOKEN or _is_one_piece(value))


def _has_digit(value: str) -> bool:
    return any(character.isdigit() for character in value)


def _looks_random(value: str) -> bool:
    changes = len(_DIGIT_BESIDE_LETTER.findall(value)) + len(_CAPITAL_AFTER_LETTER.findall(value))
    return len(value) >= 10 and changes >= max(3, len(value) // 8)


def _is_one_piece(value: str) -> bool:
    """Unlike a file's name, a list or a UUID, which `key` often labels."""
    return "." not in value and "," not in value and value.count("-") < 4


def find_labelled_above(text: str) -> Iterator[tuple[int, int]]:
    """Those whose label is a column's heading, or a `name` field beside a `value` field."""
    if "alue" in text:
        for found in _NAME_AND_VALUE.finditer(text):
            yield from _as_if_beside(found[1], found[2], found.start(2))
    for table in _TABLE.finditer(text) if "|" in text else ():
        headings = [each.strip(" *_`") for each in table[1].split("|")]
        start = table.start(2)
        for row in table[2].split("\n") if any(map(_SECRET_COLUMN.search, headings)) else ():
            for heading, cell in zip(headings, _CELL.finditer(row), strict=False):
                if _SECRET_COLUMN.search(heading) and not _VARIABLE.fullmatch(cell[1]):
                    yield from _as_if_beside(heading, cell[1], start + cell.start(1))
            start += len(row) + 1


def _as_if_beside(label: str, value: str, at: int) -> Iterator[tuple[int, int]]:
    shift = at - len(label) - 1
    for start, end in find_labelled(f"{label}:{value}"):
        if start > len(label):
            yield start + shift, end + shift
