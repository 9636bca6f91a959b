"""Read bash and sh."""

import re
from collections.abc import Iterable

from guard.syntax.grammar import Node, Reader, tree
from guard.syntax.script import MAX_DEPTH, Call, Context, Job, Loop, Script, Word
from guard.syntax.stages import Stage, statements, with_short_pipelines

_SUBSTITUTIONS = ("command_substitution", "process_substitution")
_GROUPS = (
    *("compound_statement", "do_group", "if_statement", "elif_clause", "else_clause"),
    *("case_statement", "case_item", "ERROR"),
)
_ALWAYS = (
    r"true|:|/(usr/)?bin/true|sleep [\w.]+|! false|\(\( ?(1|true) ?\)\)"
    r"|\[\[? (\w+|(\w+) (-eq|==?) \5) \]\]?"
)
_LEAVING = ("break", "exit", "return", "exec", "kill")
_READERS_KEPT = 8


def parse(text: str, context: Context) -> Script:
    root = tree("bash", with_short_pipelines(text))
    reader = _BashReader(text, context)
    reader.block([root], context)
    if root.has_error or "<<" in text:  # The grammar ends a heredoc more readily than bash does.
        from guard.syntax.unclosed import in_bash

        reader.script.unclosed = in_bash(text) or reader.script.unclosed
    return reader.script


class _BashReader(Reader):
    def __init__(self, text: str, context: Context) -> None:
        super().__init__(text, context)
        self.expanded: set[tuple[object, ...]] = set()

    def block(self, nodes: Iterable[Node], context: Context) -> None:
        if context.depth > MAX_DEPTH:
            return
        for pipelines, ampersand in statements(nodes, self.text):
            around = context
            if ampersand is not None:
                job = Job(pipelines[0][0].node.start_byte, pipelines[-1][-1].end, ampersand)
                around = context._replace(job=job)
            for stages in pipelines:
                self._pipeline(stages, around)
            last = pipelines[-1][-1]
            if last.redirects and self._source(last.node) == "exec":
                context = self._redirected(last, context)  # `exec <file` lasts.

    def _pipeline(self, stages: list[Stage], context: Context) -> None:
        span = stages[0].node.start_byte, stages[-1].end
        words = [self._words(stage) for stage in stages]
        last = self._redirected(stages[-1], context)
        if len(stages) == 1:
            self._stage(stages[0], words[0], last, span)
            return
        spelled = [tuple(word.text for word in each) for each in words]
        for index, stage in enumerate(stages):
            piped = context._replace(stdin="") if index else context
            if readers := spelled[index + 1 : index + 1 + _READERS_KEPT]:
                piped = piped._replace(
                    stdout="pipe",
                    readers=(*readers, *context.readers),
                    holds_stdout=last.holds_stdout,
                )
            self._stage(stage, words[index], self._redirected(stage, piped), span)

    def _stage(
        self, stage: Stage, words: tuple[Word, ...], context: Context, span: tuple[int, int]
    ) -> None:
        node, kind = stage.node, stage.node.type
        if kind == "command":
            self._substitutions([node, *stage.redirects], context)
            self._command(stage, words, context, span)
        elif kind == "function_definition":
            name, body = node.child_by_field_name("name"), node.child_by_field_name("body")
            if name and body:
                self.functions[self._source(name)] = body
        elif kind in ("while_statement", "c_style_for_statement", "for_statement"):
            self._loop(node, context.deeper())
        elif kind == "subshell":
            self._isolated(node, context)
        elif kind in _GROUPS:
            self._note_unfinished(node)
            self.block(node.children, context.deeper())
        else:
            if kind == "declaration_command":
                self.env = self._assigned(node)
            self._substitutions([node], context)

    def _command(
        self, stage: Stage, words: tuple[Word, ...], context: Context, span: tuple[int, int]
    ) -> None:
        if not words or not words[0].text:
            return
        name = words[0].text
        if name in self.functions:
            # Once for each way of calling it, or recursion and repetition would multiply the work.
            way = name, context.stdin is None, context.stdout, context.job is None
            if way not in self.expanded:
                self.expanded.add(way)
                self.block([self.functions[name]], context.deeper())
            return
        env = self._assigned(stage.node) if words[0].start > stage.node.start_byte else self.env
        if env is not context.env or self.folder != context.folder:
            context = context._replace(env=env, folder=self.folder)
        body = stage.heredoc
        heredoc = Word(self._source(body), body.start_byte, body.end_byte) if body else None
        self.script.calls.append(Call(words, context, span, heredoc))
        if name in ("cd", "pushd", "popd"):
            self._change_folder(words)

    def _loop(self, node: Node, context: Context) -> None:
        calls, keyword = self.script.calls, node.children[0].type
        body = node.child_by_field_name("body")
        first = len(calls)
        if keyword == "select":
            word = Word("select", node.start_byte, node.children[0].end_byte)
            calls.append(Call((word,), context, (node.start_byte, node.end_byte)))
        inside = context._replace(looping=True)
        head = node.children_by_field_name("condition")
        self.block(head or node.children_by_field_name("value"), inside)
        middle = len(calls)
        self.block([body] if body else [], inside)
        if node.type == "for_statement":
            return
        test = " ".join(" ".join(map(self._source, head)).split()).rstrip("; ")
        if keyword == "until":
            constant = test in ("false", "! true")
        else:
            constant = not test or re.fullmatch(_ALWAYS, test) is not None
        negated = (keyword == "until") != test.startswith("!")
        leaves = any(call.words[0].text in _LEAVING for call in calls[middle:])
        parts = calls[first:middle], calls[middle:]
        self.script.loops.append(
            Loop(node.start_byte, node.end_byte, context, constant, negated, leaves, *parts)
        )

    def _isolated(self, node: Node, context: Context) -> None:
        """A subshell, whose `cd` and `export` end with it."""
        before = self.env, self.folder
        self.block(node.children, context.deeper())
        self.env, self.folder = before

    def _substitutions(self, nodes: list[Node], context: Context) -> None:
        waiting = nodes[::-1]
        while waiting:
            node = waiting.pop()
            if node.type in _SUBSTITUTIONS:
                opener = self.text[node.start_byte]
                inner = context._replace(stdout="value", readers=(), holds_stdout=True)
                if opener in "<>":  # Nothing waits for a process substitution but its reader.
                    inner = inner._replace(stdin="", stdout="pipe", readers=(("<()",),))
                self._isolated(node, inner)
            elif node.type == "subshell":  # As in `time (make; make test)`.
                self._isolated(node, context)
            elif "(" in (source := self._source(node)) or "`" in source:
                waiting.extend(reversed(node.named_children))

    def _redirected(self, stage: Stage, context: Context) -> Context:
        if stage.fed:
            context = context._replace(stdin="")
        for redirect in stage.redirects:
            if redirect.type == "file_redirect":
                context = self._redirect(redirect, context)
        return context

    def _redirect(self, redirect: Node, context: Context) -> Context:
        parts = list(redirect.children)  # A copy: the node hands out the same list every time.
        numbered = parts and parts[0].type == "file_descriptor"
        fd = self._source(parts.pop(0)) if numbered else ""
        operator = parts[0].type if parts else ""
        target = self._word(parts[1]).text if parts[1:] else ""
        if operator.startswith("<"):
            stdin = None if target == "/dev/tty" else target
            return context._replace(stdin=stdin) if fd in ("", "0") else context
        if fd == "2":
            return context._replace(holds_stderr=target == "1" and context.holds_stdout)
        if fd not in ("", "1") or target in ("2", "/dev/stderr", "/dev/stdout", "/dev/tty"):
            return context
        holds_stderr = context.holds_stderr and "&" not in operator
        return context._replace(
            stdout="file", readers=(), holds_stdout=False, holds_stderr=holds_stderr
        )

    def _words(self, stage: Stage) -> tuple[Word, ...]:
        name = stage.node.child_by_field_name("name") if stage.node.type == "command" else None
        if name is None:
            return ()
        nodes = [name, *stage.node.children_by_field_name("argument"), *stage.late_words]
        return tuple(map(self._word, nodes))

    def _word(self, node: Node) -> Word:
        start, end = node.start_byte, node.end_byte
        text = self.text[start:end]
        if "'" in text or '"' in text or "\\" in text:
            text = re.sub(r"""(?s)\$?'([^']*+)'|"((?:[^"\\]++|\\.)*+)"|\\(.)""", _unquoted, text)
        return Word(text, start, end)

    def _assigned(self, node: Node) -> dict[str, str]:
        words = (self._word(part) for part in node.children if part.type == "variable_assignment")
        # The cap keeps a text of nothing but exports from taking quadratic time.
        inherited = list(self.env.items())[-64:]
        return dict([*inherited, *(word.text.partition("=")[::2] for word in words)])

    def _note_unfinished(self, node: Node) -> None:
        if node.has_error and node.end_byte >= len(self.text.rstrip()):
            closers = {"if": "fi", "do": "done", "case": "esac", "{": "}"}
            for part in node.children:
                if part.type in closers and closers.pop(part.type) not in self._source(node):
                    self.script.unclosed = "unfinished-command", part.start_byte


def _unquoted(match: re.Match[str]) -> str:
    if match[2] and "\\" in match[2]:
        return re.sub(r'\\([$`"\\])', r"\1", match[2])
    return match[1] or match[2] or match[3] or ""
