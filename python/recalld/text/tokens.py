"""How much of a model's context a text takes, roughly."""

import math

BYTES_PER_TOKEN = 3.5
"""Counting bytes is fairer than counting characters to scripts other than Latin."""


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)
