"""Find what a text opens and never closes.

A parse error alone proves nothing, since the grammars reject some valid commands. These scanners
follow only quoting, and are asked for a second opinion before such text is blocked.
"""

import re

_BASH_CODE = (
    r"""(?sx) \\. | (?<![^\s;&|(])\#[^\n]* | \$'(?:\\.|[^'\\])*+' | '[^']*+' | <<<"""
    r"""| \(\((?>(?:[^()\n]++|\([^()\n]*+\))*)\)\)"""
    r"""| <<(?P<tabs>-?)[ \t]*(?P<name>(?>(?:'[^'\n]*'|"[^"\n]*"|[^\s;&|<>()'"]++)+))"""
    r"""| ['"`()\n]"""
)
_BASH_STRING = r"""(?s)\\.|\$\((?!\()|["`]"""
_POWERSHELL = (
    r"""(?sx) `. | <\#.*?(?:\#>|\Z) | (?<![^\s;])\#[^\n]*"""
    r"""| @(?P<here>['"])[ \t\r]*(?=\n)(?:.*?\n(?P=here)@|(?P<open>.*))"""
    r"""| '[^']*+' | "(?:`.|[^"`])*+" | ['"{}()]"""
)
_CLOSERS = {")": "(", "}": "{", '"': '"', "`": "`"}


def in_bash(text: str) -> tuple[str, int] | None:
    code, string = re.compile(_BASH_CODE), re.compile(_BASH_STRING)
    opened: list[int] = []
    heredocs: list[re.Match[str]] = []
    at = 0
    while match := (string if opened and text[opened[-1]] == '"' else code).search(text, at):
        token, at = match[0], match.end()
        if token == "'":
            return "unclosed-quote", match.start()
        if match.lastgroup == "name":
            heredocs.append(match)
        elif token == "\n":
            for heredoc in heredocs:
                if (at := _past_heredoc(text, at, heredoc)) < 0:
                    return "unclosed-heredoc", heredoc.start()
            heredocs.clear()
        elif opened and text[opened[-1]] == _CLOSERS.get(token):
            opened.pop()
        elif token in ('"', "`", "(", "$("):
            opened.append(at - 1)
    if heredocs:
        return "unclosed-heredoc", heredocs[0].start()
    return _left_open(text, opened)


def in_powershell(text: str) -> tuple[str, int] | None:
    opened: list[int] = []
    for match in re.finditer(_POWERSHELL, text):
        if match["open"] is not None:
            return "unclosed-heredoc", match.start()
        if match[0] in ("'", '"'):
            return "unclosed-quote", match.start()
        if match[0] in ("(", "{"):
            opened.append(match.start())
        elif opened and text[opened[-1]] == _CLOSERS.get(match[0]):
            opened.pop()
    return _left_open(text, opened)


def _past_heredoc(text: str, at: int, heredoc: re.Match[str]) -> int:
    """The position after the line that ends this heredoc, or -1."""
    name = re.sub(r"""['"\\]""", "", heredoc["name"])
    while at < len(text):
        end = text.find("\n", at) % (len(text) + 1)
        line = text[at:end].lstrip("\t" if heredoc["tabs"] else "").removesuffix("\r")
        if line == name:
            return min(end + 1, len(text))
        if line.startswith(name + ")"):  # bash lets a substitution close on the same line.
            return text.index(name, at) + len(name)
        at = end + 1
    return -1


def _left_open(text: str, opened: list[int]) -> tuple[str, int] | None:
    if opened:
        return ("unclosed-quote" if text[opened[-1]] in '"`' else "unfinished-command"), opened[-1]
    last = text.rstrip().rpartition("\n")[2]
    if last.endswith(("|", "&&")) and not last.endswith("\\|") and "#" not in last:
        return "unfinished-command", len(text.rstrip().rstrip("|&"))
    return None
