"""Describe a rule, with examples taken from the tables."""

from typing import NamedTuple

from guard import flow, tables
from guard.checker import check
from guard.rules import RULES, Verdict
from pulse_io.quoting import Shell

_SHOWN = 6


class Explanation(NamedTuple):
    rule: str
    verdict: Verdict
    reason: str
    remedy: str
    flags: list[str]
    allows: list[str]


def explain(rule_id: str) -> Explanation:
    rule = RULES[rule_id]
    flags, allows = map(list, flow.EXAMPLES.get(rule_id, ((), ())))
    for entry in tables.entries():
        if any(row.action == rule_id for row in entry.rows):
            shell: Shell = "powershell" if entry.cmdlet else "bash"
            if example := next((each for each in entry.flags if _has(each, shell, rule_id)), None):
                flags.append(example)
                allows += entry.allows[:1]
    reason = f"the command {rule.why}"
    return Explanation(rule.id, rule.verdict, reason, rule.remedy, flags[:_SHOWN], allows[:_SHOWN])


def _has(text: str, shell: Shell, rule_id: str) -> bool:
    return any(finding.rule == rule_id for finding in check(text, shell=shell).findings)
