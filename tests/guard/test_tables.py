"""Every entry is held to the examples written beside it."""

import shutil
import subprocess
from collections import Counter

import pytest

from guard import check, flow, mend, tables
from guard.explain import explain
from guard.rules import RULES

ENTRIES = tables.entries()

TRAITS = (
    *("after", "text", "joined", "each", "heredoc", "bash", "powershell", "script", "program"),
    *("task", "fed", "more", "no-tty", "remote", "builtin", "same", "else"),
)


def shell_of(entry):
    return "powershell" if entry.cmdlet else "bash"


def rule_ids(text, **options):
    return [finding.rule for finding in check(text, **options).findings]


@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.names[0])
def test_entry_agrees_with_its_examples(entry):
    actions = {row.action for row in entry.rows}
    assert entry.allows and (entry.flags or actions == {"plain"})
    for command in entry.flags:
        assert rule_ids(command, shell=shell_of(entry)), command
    for command in entry.allows:
        assert not rule_ids(command, shell=shell_of(entry)), command


@pytest.mark.parametrize("rule", flow.EXAMPLES)
def test_rule_of_flow_agrees_with_its_examples(rule):
    flags, allows = flow.EXAMPLES[rule]
    for command in flags:
        assert rule in rule_ids(command), command
    for command in allows:
        assert rule not in rule_ids(command), command


def test_rows_use_only_known_words():
    fixes = {*mend.VERBS, "start", "run", "tail", "pipe", "env", "none"}
    for entry in ENTRIES:
        for row in entry.rows:
            if row.action == "runs":
                assert set(row.detail.split()) <= set(TRAITS), entry.names
                assert row.pattern.inner is not None or {"after", "heredoc"} & {*row.detail.split()}
            else:
                assert row.action in {*RULES, "ok", "plain"}, entry.names
                assert not row.detail or row.detail.split()[0] in fixes, entry.names


def test_no_program_has_two_entries():
    counts = Counter(name for entry in ENTRIES for name in entry.names)
    assert [name for name, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("rule", sorted(set(RULES) - {"long-running"}))
def test_every_rule_is_explained_with_examples(rule):
    about = explain(rule)
    assert about.flags and about.allows


def test_no_rewrite_of_an_example_blocks_or_is_malformed():
    examples = [(text, shell_of(entry)) for entry in ENTRIES for text in entry.flags]
    examples += [(text, "bash") for flags, _ in flow.EXAMPLES.values() for text in flags]
    rewrites = [(check(text, shell=shell).rewrite, shell) for text, shell in examples]
    rewrites = [(text, shell) for text, shell in rewrites if text]
    assert len(rewrites) > 150
    assert [text for text, shell in rewrites if check(text, shell=shell).verdict == "BLOCK"] == []
    if not shutil.which("bash"):
        pytest.skip("needs bash")
    script = "\n".join(text for text, shell in rewrites if shell == "bash")
    parsed = subprocess.run(["bash", "-n"], input=script, text=True, capture_output=True)
    assert (parsed.returncode, parsed.stderr) == (0, "")
