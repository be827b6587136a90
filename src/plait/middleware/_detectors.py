"""Finding personal data in text, and masking it. Every pattern here takes time linear in the text."""

import re
from collections.abc import Callable
from ipaddress import ip_address
from typing import Any

from typing_extensions import TypedDict


class PIIMatch(TypedDict):
    """One finding in a text: its `type`, and its `value`, which is `text[start:end]`."""

    type: str
    value: str
    start: int
    end: int


_LETTER = "a-z\u00c0-\u024f"
_EMAIL = rf"(?<![\w{_LETTER}.%+-])([\w{_LETTER}.%+-]+@(?:[\d{_LETTER}-]{{1,63}}\.){{1,8}}[a-z]{{2,24}})"
# Text that is pasted from a page or a document has other spaces and dashes than a keyboard's.
_GAP = r"[\s\u00a0\u2009\u202f\u2010-\u2013-]?"
# A lookahead, so that a number just before a card cannot hide it.
_CARD = rf"(?<!\d)(?=(\d{{4}}(?:{_GAP}\d{{4}}){{3}}|3\d{{3}}{_GAP}\d{{6}}{_GAP}\d{{4,5}})(?!\d))"
_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_IPV6 = rf"(?:(?<![\w:])|(?<=[g-z]:))(?:[\da-f]{{0,4}}:){{2,8}}(?:{_IPV4}|[\da-f]{{0,4}})(?![\w:])"
_IP = rf"({_IPV6}|(?<!\d)(?<!\d\.){_IPV4}(?!\.?\d))"
_MAC = r"\b([\da-f]{2}(?:[:-][\da-f]{2}){5})\b"
_HOST = r"(?:[a-z\d-]{1,63}\.){1,8}[a-z]{2,24}(?::\d{1,5})?"
_TAIL = r"""[^\s<>"\\]*[^\s<>"\\.,;:!?')\]}]"""
_URL = rf"(https?://{_TAIL}|(?<![\w@.-])(?:www\.{_HOST}(?:[/?#]{_TAIL}|/)?|{_HOST}/(?:{_TAIL})?))"


def _find(kind: str, pattern: str, text: str, is_valid: Callable[[str], Any] = bool) -> list[PIIMatch]:
    return [
        PIIMatch(type=kind, value=found[1], start=found.start(1), end=found.end(1))
        for found in re.finditer(pattern, text, re.ASCII | re.IGNORECASE)
        if is_valid(found[1])
    ]


def _passes_luhn(number: str) -> bool:
    digits = [int(char) for char in reversed(number) if char.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_ip(text: str) -> bool:
    try:
        ip_address(text)
    except ValueError:
        return False
    return True


def detect_email(content: str) -> list[PIIMatch]:
    return _find("email", _EMAIL, content)


def detect_credit_card(content: str) -> list[PIIMatch]:
    """Numbers of 16 digits, or American Express and Diners Club numbers, whose check digit is right."""
    return _find("credit_card", _CARD, content, _passes_luhn)


def detect_ip(content: str) -> list[PIIMatch]:
    return _find("ip", _IP, content, _is_ip)


def detect_mac_address(content: str) -> list[PIIMatch]:
    return _find("mac_address", _MAC, content)


def detect_url(content: str) -> list[PIIMatch]:
    """Addresses that start with http(s):// or www., or have a path. A bare domain is not one."""
    return _find("url", _URL, content)


DETECTORS: dict[str, Callable[[str], list[PIIMatch]]] = {
    "email": detect_email,
    "credit_card": detect_credit_card,
    "ip": detect_ip,
    "mac_address": detect_mac_address,
    "url": detect_url,
}


def masked(kind: str, value: str) -> str:
    """Enough for the owner to recognise the value."""
    match kind:
        case "email" if "@" in value:
            return f"{value.partition('@')[0]}@****.{value.rpartition('.')[2]}"
        case "credit_card" | "mac_address":
            shown = 4 if kind == "credit_card" else 2
            return re.sub(r"\w", "*", value[:-shown]) + value[-shown:]
        case "ip":
            return "****" if ":" in value else f"*.*.*.{value.rpartition('.')[2]}"
        case "url":
            return "[MASKED_URL]"
    return f"****{value[-4:] if len(value) > 4 else ''}"
