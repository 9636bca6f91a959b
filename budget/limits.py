"""How much text is too much."""

from bisect import bisect_right
from collections.abc import Callable
from typing import Literal, NamedTuple

Verdict = Literal["OK", "WARN", "BLOCK"]

# However low the thresholds are set, an answer needs room to say something.
_LEAST_ECHO_BYTES, _LEAST_ECHO_LINES = 2048, 25
_FOOTNOTE_BYTES = 512  # Kept free for saying what was left out, and how to get it.


class Limits(NamedTuple):
    #: Text within both of these is OK to read, and no answer is longer.
    ok_bytes: int = 8192
    ok_lines: int = 200
    #: Text over either of these is blocked.
    block_bytes: int = 32768
    block_lines: int = 300
    max_images: int = 2
    #: With more matches than this, a slice gives only their count.
    max_matches: int = 50

    @property
    def echo_lines(self) -> int:
        return max(self.ok_lines, _LEAST_ECHO_LINES)

    def judge(self, size_bytes: int, lines: int, images: int = 0) -> tuple[Verdict, str]:
        """The verdict on reading this much at once, and the reason for it."""
        tests: tuple[tuple[Verdict, int, int, str], ...] = (
            ("BLOCK", lines, self.block_lines, "lines"),
            ("BLOCK", size_bytes, self.block_bytes, "bytes"),
            ("BLOCK", images, self.max_images, "images at once"),
            ("WARN", lines, self.ok_lines, "lines"),
            ("WARN", size_bytes, self.ok_bytes, "bytes"),
        )
        for verdict, amount, limit, unit in tests:
            if amount > limit:
                return verdict, f"over {limit:,} {unit}"
        return "OK", "within the budget"

    def most_that_fit(self, count: int, render: Callable[[int], str]) -> int:
        """How many of `count` things can be shown, if `render(n)` is the answer with n of them."""
        room = max(self.ok_bytes, _LEAST_ECHO_BYTES) - _FOOTNOTE_BYTES

        def overflows(shown: int) -> bool:
            text = render(shown)
            size = len(text.encode("utf-8", "backslashreplace"))
            return size > room or text.count("\n") + 4 > self.echo_lines

        if not overflows(count):
            return count
        return bisect_right(range(1, count), False, key=overflows)


DEFAULTS = Limits()
