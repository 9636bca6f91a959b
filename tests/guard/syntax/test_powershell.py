import pytest
from hypothesis import given
from hypothesis import strategies as st

from guard import check
from guard.syntax import parse
from guard.syntax.script import Context
from pulse_io.quoting import join


@given(st.lists(st.from_regex(r"(--?|\./)?[a-z][a-z0-9=./ ]{0,8}", fullmatch=True), max_size=4))
def test_a_native_command_keeps_its_words(words):
    script = parse(join(["tool", *words], "powershell"), "powershell", Context())
    assert [[word.text for word in call.words] for call in script.calls] == [["tool", *words]]


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ("do { Get-Date } while ($true)", "endless-loop"),
        ("for (;;) { Get-Date }", "endless-loop"),
        ("1..3 | ForEach-Object { Read-Host }", "prompt"),
        ("function Serve { ./gradlew bootRun -Dx.y=1 }; serve", "foreground-server"),
        ("if ($a) { GC log -WAIT }", "follow-mode"),
        ("Start-Sleep -Seconds 30", "blind-sleep"),
        ("Write-Host 'a", "unclosed-quote"),
        ('$a = @"\ntext\n  "@', "unclosed-heredoc"),
        ("while ($true) { if (Test-Path a) { break } }", None),
        ("function Serve { npm start }", None),
        ("npm start &", None),
        ("$log = git log -n 50", None),
        ("ping example.com", None),
        ("<# npm start #> Start-Sleep -Milliseconds 200", None),
    ],
)
def test_constructs(text, rule):
    found = [finding.rule for finding in check(text, shell="powershell").findings]
    assert found == ([rule] if rule else [])


def test_the_call_operator_gives_way_to_pulse():
    report = check('& "C:\\Program Files\\npm.cmd" run dev', shell="powershell")
    assert (
        report.rewrite
        == 'pulse start --name dev --any-port -- "C:\\Program Files\\npm.cmd" run dev'
    )
