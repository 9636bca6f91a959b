"""Estimate how many tokens a text costs, without a tokenizer.

A tokenizer starts a new token wherever the kind of character changes, and spends more on
digits, capitals and scripts other than Latin. So each byte is reduced to its kind, and a few
short sequences of kinds are counted. The costs are a least-squares fit to `o200k_base`.
"""

_KINDS = {
    b"a": b"abcdefghijklmnoprstuvwy",
    b"z": b"qxz",  # Rare in words, so they give away hashes and other random text.
    b"A": bytes(range(ord("A"), ord("Z") + 1)),
    b"0": b"0123456789",
    b" ": b" \t",
    b"\n": b"\r\n",
    b"^": bytes([*range(9), 11, 12, *range(14, 32)]),
    b"-": b"-=_*#",  # Drawn in long rules, which cost little.
    b"2": bytes(range(0xC0, 0xE0)),  # The first byte of a letter of Europe or the Middle East,
    b"S": b"\xe0\xe1\xe2\xef",  # of a symbol or a letter of South Asia,
    b"J": b"\xe3",  # of kana,
    b"C": bytes(range(0xE4, 0xEA)),  # of a Chinese character,
    b"K": bytes(range(0xEA, 0xEF)),  # of Hangul,
    b"4": bytes(range(0xF0, 0x100)),  # and of an emoji.
}
_KIND_OF = {byte: kind[0] for kind, members in _KINDS.items() for byte in members}
_TABLE = bytes(_KIND_OF.get(byte, ord(".")) for byte in range(256))
_CONTINUATIONS = bytes(range(0x80, 0xC0))

# Tokens for each character of a kind, and for each step from one kind to another.
_COSTS = {
    b"a": 0.05, b"z": 1.53, b"A": 0.28, b"0": 0.18, b".": 0.5, b"-": 0.14, b"\n": 1.14,
    b"^": 1.32, b"2": 0.26, b"S": 0.93, b"J": 0.7, b"C": 0.72, b"K": 0.7, b"4": 1.5,
    b" a": 0.82, b".a": 0.64, b"-a": 0.99, b"0a": 1.11, b"\na": 0.35,
    b" A": 1.0, b"aA": 0.69, b"-A": 0.28, b"0A": 1.7,
    b" 0": 0.99, b"a0": 0.81, b"A0": 1.59, b".0": 1.01, b"-0": 0.86,
    b" .": 0.38, b"0.": 0.67,
}  # fmt: skip


def estimate_tokens(data: bytes) -> int:
    """Roughly how many tokens this UTF-8 text is."""
    kinds = data.translate(_TABLE, _CONTINUATIONS)
    estimate = sum(cost * kinds.count(sequence) for sequence, cost in _COSTS.items())
    return max(round(estimate), 1) if data else 0
