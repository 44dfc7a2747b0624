"""Passwords that someone gives in plain words, as in "the wifi password is marmalade"."""

import re
from collections.abc import Iterator

PASSWORDS = (
    "password|passphrase|passcode|passwort|kennwort|wachtwoord|mot de passe|contraseña|senha|пароль"
    "|密码|密碼|パスワード|wifi key|wi-fi key|wpa key|wpa2 key"
)
_LABEL = PASSWORDS.replace(" ", "[ ]")
_OF = "for|of|to|on|at|für|voor|d[eou]|del|della|pour|para|от|для"
_VALUE = r"[!#-&(-+\--;=?-Z^_a-~]{4,200}+"
"""ASCII, less quotes, commas, square and angle brackets and the backslash."""
_STATED = re.compile(
    rf"""(?:{_LABEL})(?:\ (?:{_OF})(?:\ [\w.@'’-]{{1,30}}+){{1,4}}?)??
    (?:(?P<english>(?:\ is|\ was|(?<!1password)['’]s)(?:\ now)?
      |\ (?:set\ |changed\ )?to)[ ]
      |\ (?P<german>ist|lautet)\ |\ (?:est|es|é|è|[—–])\ |(?P<unspaced>[是为は])\ ?
      |(?<=[а-я])\ )
    (?P<value>{_VALUE})(?P<rest>(?:\ [a-z]{{2,15}}+){{0,6}}+)
    (?P<end>[.,;!)\\]|[ \t]*+$|[^\x00-\x7f])?""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE,
)
_BEFORE_ITS_LABEL = re.compile(
    rf"(?<!\S)({_VALUE}) (?:is|as) (?:the|my|our|your) (?:[\w-]{{1,20}}+ )??"
    rf"(?:{_LABEL})(?! ?(?!for )\w)",
    re.IGNORECASE,
)
_CHANGE = re.compile(r"\b(?:chang|set|reset|updat)\w*[^.\n]{0,60}$", re.IGNORECASE)
_ODD = re.compile(r"[a-z].*\d|\d.*[a-z]|^\d+[#*]?$|\w[!@#$%&*+]\w", re.IGNORECASE)
_NO_VALUE = re.compile(
    r"[$%{/~]|[A-Z]+-\d+$|\w+://|\w+[(=]|\w+\.\w+[(_.]|[\d.,-]+(?:-[a-z-]+|[a-z]+)$|.*\*\*"
)
# What is said about a password, and is not one.
_DESCRIPTION = re.compile(
    r"""\w{2,}(?:ed|ing|ly|[ai]ble|[ts]ive|ful|less|ary|ic|al|ent|ure|ous)|(?:in)?(?:correct|valid)
    |wrong|right|weak|strong|long(?:er)?|short(?:er)?|blank|empty|null|none|same|different|fine|good
    |okay|ready|reset|lost|gone|(?:un)?(?:known|set|safe)|hidden|forgotten|stolen|written|shown
    |given|sent|kept|secret|private|unique|random|simple|complex|easy|hard|stale|new|old|default
    |string|characters?|digits?|letters?|words?|below|above|here|there|where|what|which|that|this
    |these|those|something|also|still|just|always|never|only|very|too|not|now|the|an|my|your|our|his
    |her|its|their|in|on|at|of|to|for|from|with|and|or|but|when|if|by|as|be|you|it|me|them|one""",
    re.VERBOSE | re.IGNORECASE,
)


def find_in_sentences(text: str) -> Iterator[tuple[int, int]]:
    lowered = text.lower()
    if not any(label in lowered for label in PASSWORDS.split("|")):
        return
    position = 0
    while found := _STATED.search(text, position):
        position = found.start("value")  # The words that follow may hold the next label.
        if end := _end_of_password(found):
            yield found.start("value"), end
    for found in _BEFORE_ITS_LABEL.finditer(text):
        if _ODD.search(found[1]) and not _NO_VALUE.match(found[1]):
            yield found.span(1)


def _end_of_password(found: re.Match[str]) -> int:
    """Zero if what follows the label is no password."""
    value = found["value"].rstrip(".;:!?)")
    end = found.start("value") + len(value)
    is_last = value != found["value"] or (found["end"] is not None and not found["rest"])
    is_description = _DESCRIPTION.fullmatch(value.rpartition("-")[2]) and not found["rest"]
    if len(value) < 4 or _NO_VALUE.match(value) or is_description:
        return 0
    if _ODD.search(value):
        return end
    if found["unspaced"] or (found["german"] and value.istitle() and is_last):
        return end
    before = found.string[max(0, found.start() - 70) : found.start("value")]
    if not found["english"] or (found["english"].endswith(" to") and not _CHANGE.search(before)):
        return 0
    if is_last:
        return 0 if _DESCRIPTION.fullmatch(value) else end
    # Several words, of which none could join a sentence: "plum tree river stone".
    words = found["rest"].split()
    is_phrase = (
        len(words) >= 2 and found["end"] is not None and not found["english"].endswith(" to")
    )
    is_phrase &= not value.endswith(("ed", "ing", "ly"))
    return found.end("rest") if is_phrase and not any(map(_DESCRIPTION.fullmatch, words)) else 0
