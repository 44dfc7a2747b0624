"""Masking keys and tokens that can be recognised by their shape or by their label."""

import re

MASK = "[masked]"

_SHAPES = (
    r"sk-(?=[\w-]{0,200}[0-9A-Z])[\w-]{20,}",
    r"[sr]k_(?:live|test)_\w{16,}|whsec_\w{24,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}|glpat-[\w-]{20,}",
    r"xox[abeprs]-[\w-]{10,}|xapp-\d-[\w-]{10,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}\b",
    r"AIza[\w-]{30,}|ya29\.[\w-]{20,}|GOCSPX-[\w-]{20,}",
    r"(?:hf|npm|gsk|r8|dop_v1)_[A-Za-z0-9]{30,}|(?:pypi|xai|pplx)-[\w-]{40,}|tskey-[\w-]{20,}",
    r"SG\.[\w-]{20,}+\.[\w-]{20,}",
    r"eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}",
    r"(?:bot)?\d{8,10}:AA[\w-]{30,}",
)
_BY_SHAPE = re.compile(rf"(?<![\w-])(?:{'|'.join(_SHAPES)})", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----)"
    r"(?:(?:\s|\\n)*+(?:[A-Za-z0-9+/=]{16,}+|[\w-]{1,20}: .*|[A-Za-z0-9+/=]++(?=(?:\s|\\n)*+--)))++"
)
_HAS_DIGIT = r"(?=[^\s\"']{0,200}\d)"
# Each pattern runs only if one of its cues, which cost far less, is in the text.
_BY_LABEL = (
    (("://",), re.compile(r"(://[^\s/:@]{0,100}:)[^\s/@$<{]{3,200}(?=@)")),
    (
        ("hooks",),
        re.compile(r"(hooks\.slack\.com/services/|discord\.com/api/webhooks/)[\w/-]{20,}"),
    ),
    (("bearer ",), re.compile(rf"(bearer ){_HAS_DIGIT}[\w.~+/=-]{{16,}}", re.IGNORECASE)),
    ((": basic ",), re.compile(r"(authorization: basic )[\w+/=]{8,}", re.IGNORECASE)),
    (
        ("key", "token", "secret", "passw"),
        re.compile(
            r"((?:(?:api|access|secret|private)[ _-]?key|token|secret|passw(?:or)?d)"
            rf"[\"']? ?[:=] ?[\"']?){_HAS_DIGIT}(?![\d.,]++(?!\S))[\w+/=~!@#%^*.-]{{8,}}+(?![(\[])",
            re.IGNORECASE,
        ),
    ),
)


def mask_secrets(text: str) -> str:
    if "PRIVATE KEY" in text:
        text = _PRIVATE_KEY.sub(rf"\1 {MASK}", text)
    text = _BY_SHAPE.sub(MASK, text)
    lowered = text.lower()
    for cues, pattern in _BY_LABEL:
        if any(cue in lowered for cue in cues):
            text = pattern.sub(rf"\1{MASK}", text)
    return text
