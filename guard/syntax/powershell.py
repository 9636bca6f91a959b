"""Read PowerShell."""

import re

from guard.syntax.grammar import Node, Reader, tree
from guard.syntax.script import MAX_DEPTH, Call, Context, Job, Loop, Script, Word
from guard.syntax.unclosed import in_powershell

_STRING = r"""'[^']*+'|"(?:`.|[^"`])*+\""""
#: What the grammar rejects though PowerShell takes it: `--flag=x`, `-j4`, `./tool`, a last `&`.
_AWKWARD = (
    rf"(?s){_STRING}|#[^\n]*"
    r"|(?<![^\s;|({])(?P<word>"
    r"""(?:--|\.\.?/|@[\w-]++/|-[A-Za-z]++(?=[\d.:=/-])|-[a-z](?=['"])|\d++(?::|\.\d++\.))"""
    r"""[^\s;|(){}'"<>&]*+)"""
    r"|(?<![&>])(?P<job>&)(?=[ \t]*+(?:[\r\n;]|\Z))"
)
_LOOPS = ("while_statement", "do_statement", "for_statement")
#: Commands whose script block runs here and now. Any other block is a value, or a job.
_RUNS_BLOCKS = ("&", ".", "%", "foreach", "foreach-object", "invoke-command", "measure-command")
_CHANGES_FOLDER = ("cd", "set-location", "sl", "pushd", "push-location", "popd", "pop-location")


def parse(text: str, context: Context) -> Script:
    root = tree("powershell", re.sub(_AWKWARD, _masked, text) + "\n")
    reader = _PowerShellReader(text, context)
    reader.walk(root, context)
    if root.has_error:
        reader.script.unclosed = in_powershell(text)
    return reader.script


def _masked(match: re.Match[str]) -> str:
    """Text of the same length that the grammar accepts. Words are read from the original."""
    return "x" * len(match[0]) if match["word"] else ";" if match["job"] else match[0]


class _PowerShellReader(Reader):
    def walk(self, root: Node, context: Context) -> None:
        if context.depth > MAX_DEPTH:
            return
        waiting = root.named_children[::-1]
        while waiting:
            if not self._read(node := waiting.pop(), context):
                waiting += node.named_children[::-1]

    def _read(self, node: Node, context: Context) -> bool:
        """Take in a node that has a meaning of its own, and say whether it had."""
        kind = node.type
        if kind == "pipeline_chain":
            self._pipeline([part for part in node.children if part.is_named], context.deeper())
        elif kind == "command":
            self._pipeline([node], context.deeper())
        elif kind in _LOOPS:
            self._loop(node, context.deeper())
        elif kind == "function_statement":
            self.functions[self._source(node.named_children[0]).lower()] = node
        elif kind in ("assignment_expression", "sub_expression"):
            name, _, value = self._source(node)[:200].partition("=")
            if name.lower().startswith("$env:") and len(self.env) < 64:
                self.env = {**self.env, name[5:].strip().upper(): value.strip(" '\"")}
            self.walk(node, context.deeper()._replace(stdout="value"))
        elif kind == "invokation_expression":
            self._method(node, context)
        elif kind == "flow_control_statement":
            word = Word(node.children[0].type.lower(), node.start_byte, node.end_byte)
            self._call((word,), context, (word.start, word.end))
            return False
        else:
            return kind == "script_block_expression"
        return True

    def _pipeline(self, stages: list[Node], context: Context) -> None:
        if not stages:
            return
        start = stages[0].start_byte
        end = start + len(self.text[start : stages[-1].end_byte].rstrip())
        if job := re.compile(r"[ \t]*&(?!&)").match(self.text, end):
            # A PowerShell job keeps its output to itself.
            away = Job(start, end, job.end() - 1)
            context = context._replace(job=away, holds_stdout=False, holds_stderr=False)
        words = [self._words(stage) for stage in stages]
        for index, stage in enumerate(stages):
            piped = context._replace(stdin="") if index else context
            if later := words[index + 1 : index + 9]:
                readers = tuple(tuple(word.text.lower() for word in each) for each in later)
                piped = piped._replace(stdout="pipe", readers=readers)
            if stage.type == "command":
                self._command(stage, words[index], piped, (start, end))
            else:
                self.walk(stage, piped)

    def _command(
        self, node: Node, words: tuple[Word, ...], context: Context, span: tuple[int, int]
    ) -> None:
        name = words[0].text.lower() if words else ""
        runs_blocks = name in _RUNS_BLOCKS or name.startswith("{")
        for part in _elements(node):
            if part.type == "redirection":
                if re.match(r"[1*]?>(?!&)", self._source(part).lstrip()):
                    context = context._replace(stdout="file", readers=())
            elif runs_blocks and (block := _script_block(part)):
                self.walk(block, context._replace(looping=name[0] in "%f", stdin=None))
            else:
                self.walk(part, context._replace(stdout="value"))
        if name in self.functions:
            self.walk(self.functions.pop(name), context)
        elif words and not runs_blocks:
            self._call(words, context, span)
        if name in _CHANGES_FOLDER:
            self._change_folder(words)

    def _method(self, node: Node, context: Context) -> None:
        """`[Console]::ReadKey()` is the program `console.readkey`; `$x.ReadKey()` is `.readkey`."""
        owner = "console." if self._source(node.children[0]).lower().endswith("console]") else "."
        for part in node.children:
            if part.type == "member_name":
                word = Word(owner + self._source(part), node.start_byte, node.end_byte)
                self._call((word,), context, (word.start, word.end))
        self.walk(node, context.deeper())

    def _loop(self, node: Node, context: Context) -> None:
        calls = self.script.calls
        test, condition, body = "", [], []
        for part in node.named_children:
            first = len(calls)
            self.walk(part, context._replace(looping=True))
            if part.type.endswith("_condition"):
                test, condition = self._source(part).strip().lower(), calls[first:]
            else:
                body += calls[first:]
        until = any(part.type.lower() == "until" for part in node.children)
        constant = test in (("$false", "0") if until else ("", "$true", "1", "1 -eq 1"))
        negated = until != test.startswith(("!", "-not"))
        leaves = any(call.words[0].text in ("break", "exit", "return", "throw") for call in body)
        end = min(node.end_byte, len(self.text))
        self.script.loops.append(
            Loop(node.start_byte, end, context, constant, negated, leaves, condition, body)
        )

    def _call(self, words: tuple[Word, ...], context: Context, span: tuple[int, int]) -> None:
        here = context._replace(env=self.env, folder=self.folder)
        self.script.calls.append(Call(words, here, span))

    def _words(self, node: Node) -> tuple[Word, ...]:
        spans: list[list[int]] = []
        for part in _elements(node) if node.type == "command" else ():
            source = self._source(part)
            if part.type != "redirection" and source.strip():
                start = part.end_byte - len(source.lstrip())
                if spans and spans[-1][1] == start:
                    spans[-1][1] = part.end_byte
                else:
                    spans.append([start, part.end_byte])
        return tuple(Word(_unquoted(self.text[start:end]), start, end) for start, end in spans)


def _elements(command: Node) -> list[Node]:
    """A command's name, then its arguments and redirects."""
    parts = [part for part in command.children if part.type != "command_invokation_operator"]
    return [
        element
        for part in parts
        for element in (part.children if part.type == "command_elements" else [part])
    ]


def _script_block(node: Node) -> Node | None:
    while node.type != "script_block_expression":
        if node.named_child_count != 1:
            return None
        node = node.named_children[0]
    return node


def _unquoted(text: str) -> str:
    return re.sub(f"(?s){_STRING}", lambda match: match[0][1:-1], text)
