"""What a check returns."""

from guard.rules import Verdict
from pulse_io.hints import NamedTuple


class Finding(NamedTuple):
    rule: str
    verdict: Verdict
    #: `text[start:end]` is the command at fault. Lines and columns count from 1.
    start: int
    end: int
    line: int
    column: int
    reason: str
    remedy: str


class Report(NamedTuple):
    verdict: Verdict
    #: In the order of the text.
    findings: tuple[Finding, ...] = ()
    #: The whole text, mended. None if nothing is wrong, or if no rewrite would do the same job.
    rewrite: str | None = None

    def to_json(self) -> dict[str, object]:
        findings = [finding._asdict() for finding in self.findings]
        return {"verdict": self.verdict, "findings": findings, "rewrite": self.rewrite}
