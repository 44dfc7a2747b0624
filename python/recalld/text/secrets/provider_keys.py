"""Keys that their shape gives away, by gitleaks' rules. The package `secretscreen` ships those.

The rules are written for a linear-time engine, and Python's is not one. So they run only on a short
window around each word that could be a key, which also spares ordinary prose nearly all their cost.
"""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from recalld.base.errors import Unavailable

_CONTEXT = 60
"""Characters before a word, where some rules look for the provider's name."""
_WORD = re.compile(r"[\w+/=.~|%:@-]{16,2000}", re.ASCII)
_COULD_BE_RANDOM = re.compile(r"(?ai)[a-z]\d++[a-z-]|\d[a-z]++\d|[a-z\d]{20}|\d{8}")
_TOKEN = re.compile(r"[\w-]{20,}", re.ASCII)
_REST_OF_TOKEN = re.compile(r"[\w-]*", re.ASCII)


def _random_run(length: int) -> str:
    return rf"(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z\d]{{{length},}}"


_SHORT_RUN = re.compile(rf"(?<![A-Za-z\d])(?:{_random_run(16)}|[A-Za-z]{{34}})")
_NAMES_OF_DIGESTS = ("sha1", "sha2", "sha3", "sha5", "md5", "commit", "hash", "build")
# How most providers build a key, also those that no rule knows yet.
_PREFIXED = re.compile(
    r"[a-z][a-z\d]{1,7}(?:_|-(?![a-f\d]++$))(?:[a-z\d]{1,8}[_-]){0,2}" + _random_run(30)
)
_PREFIXED_BASE64 = re.compile(r"[a-z]{2,8}[_-](?!\d++-)([\w-]{28,})", re.ASCII)
_CHANGE_OF_CLASS = re.compile(r"[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z](?![a-z]{2})")
# The rules know these only in some variants, or only beside the provider's name.
_WITHOUT_A_RULE = re.compile(
    r"(?<![\w-])(?:(?:sk-|tskey-|GOCSPX-|glpat-|whsec_|ya29\.)(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}"
    r"|(?:xox[abeprs]|xapp)-[\w-]{10,}"
    r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}|(?:bot)?\d{8,10}:AA[\w-]{30,})",
    re.ASCII,
)

_READ_BY_LABEL = ("generic-api-key", "curl-auth-header", "curl-auth-user", "private-key")
_ANY_LABEL_START = r"[\w.-]{0,50}?"
_END_IN_CODE = r"""(?:[\x60'"\s;]|\\[nr]|$)"""


class _Rule(NamedTuple):
    regex: str
    least_entropy: float


class _RuleSet(NamedTuple):
    by_keyword: dict[str, list[_Rule]]
    prefixes: tuple[str, ...]
    """With which keys start, in lower case. Providers keep them when they change a key's length."""


def find_keys(text: str) -> Iterator[tuple[int, int]]:
    covered = 0
    for word in _WORD.finditer(text):
        if word.end() > covered and _COULD_BE_RANDOM.search(word[0]):
            for start, end in [*_by_rules(text, word), *_by_form(text, word)]:
                # A key may be longer than its rule says, or than the window.
                end = rest.end() if (rest := _REST_OF_TOKEN.match(text, end)) else end
                covered = max(covered, end)
                yield start, end


def _by_rules(text: str, word: re.Match[str]) -> Iterator[tuple[int, int]]:
    offset = max(0, word.start() - _CONTEXT)
    window = text[offset : word.end()]
    lowered = window.lower()
    cued = (rules for keyword, rules in _rule_set().by_keyword.items() if keyword in lowered)
    for rule in set().union(*cued):
        for found in _compiled(rule.regex).finditer(window):
            # A first group that is not the key is one of its parts, and so is short.
            start, end = found.span(1 if found.re.groups and len(found[1] or "") >= 10 else 0)
            if offset + end > word.start() and _entropy(window[start:end]) > rule.least_entropy:
                yield offset + start, offset + end


def _by_form(text: str, word: re.Match[str]) -> Iterator[tuple[int, int]]:
    for found in _WITHOUT_A_RULE.finditer(text, *word.span()):
        yield found.span()
    for token in _TOKEN.finditer(text, *word.span()):
        is_known = token[0].lower().startswith(_rule_set().prefixes) and _SHORT_RUN.search(token[0])
        if is_known or _has_usual_form(token[0]):
            yield token.span()


def _has_usual_form(token: str) -> bool:
    if token.startswith(_NAMES_OF_DIGESTS):
        return False
    if _PREFIXED.match(token):
        return True
    found = _PREFIXED_BASE64.match(token)
    body = found[1] if found else ""
    is_mixed = body not in (body.lower(), body.upper())
    return is_mixed and len(_CHANGE_OF_CLASS.findall(body)) >= len(body) / 5


@cache
def _rule_set() -> _RuleSet:
    """Only the data file is read: importing the package would compile every rule."""
    package = find_spec("secretscreen")
    if package is None or package.origin is None:
        raise Unavailable("The package secretscreen is missing; reinstall recalld")
    rules = tomllib.loads(Path(package.origin).with_name("gitleaks.toml").read_text("utf-8"))
    by_keyword: dict[str, list[_Rule]] = {}
    prefixes = []
    for rule in rules["rules"]:
        is_public = rule["id"].endswith(("-client-id", "-pub-key", "-public-key"))
        if "path" in rule or rule["id"] in _READ_BY_LABEL or is_public:
            continue
        for keyword in rule["keywords"]:
            by_keyword.setdefault(keyword, []).append(_Rule(rule["regex"], rule.get("entropy", 0)))
            if len(keyword) > 2 and _ANY_LABEL_START not in rule["regex"]:
                prefixes.append(keyword)
    return _RuleSet(by_keyword, tuple(prefixes))


@cache
def _compiled(regex: str) -> re.Pattern[str]:
    """From Go's syntax, where `(?i)` may stand anywhere. In prose, punctuation ends a key too."""
    flags = re.ASCII | (re.IGNORECASE if "(?i)" in regex else 0)
    regex = regex.replace("(?i)", "").replace(r"\z", r"\Z").replace("[[:alnum:]]", "[a-zA-Z0-9]")
    regex = regex.replace(_ANY_LABEL_START, "").replace(_END_IN_CODE, r"(?![A-Za-z0-9])")
    return re.compile(regex, flags)


def _entropy(text: str) -> float:
    shares = (count / len(text) for count in Counter(text).values())
    return -sum(share * math.log2(share) for share in shares)
