"""Look each call up in the tables, and follow wrappers to the command that does the work."""

from collections.abc import Container, Sequence

from guard import flow, mend, tables, wrappers
from guard.arguments import Arguments, program_name
from guard.hits import Hit
from guard.packages import Packages, folder_of
from guard.patterns import CONDITIONS
from guard.rules import RULES
from guard.syntax import parse
from guard.syntax.script import MAX_DEPTH, Call, Context, Word
from guard.tables import Entry, Row
from pulse_io.quoting import Shell, join


class Judge:
    """Make one for each text of `length` characters."""

    def __init__(self, length: int, silence: Container[str], long_running: Sequence[str]) -> None:
        self.silence = silence
        self.declared = [command.split() for command in long_running]
        self.packages = Packages()
        #: Commands inside commands are read again at every level, and scripts can call each other
        #: without end. This keeps the work, counted in characters, in proportion to the text.
        self.allowance = 50_000 + 6 * length
        #: How many programs it has met that no table knows.
        self.unknown = 0

    def text(self, text: str, shell: Shell, context: Context) -> list[Hit]:
        script = parse(text, shell, context)
        judged = [(call, self.call(call, text, shell)) for call in script.calls]
        hits = flow.review(script, shell, judged, self.silence, nested=context.depth > 0)
        return [hit for hit in hits if hit.rule not in self.silence]

    def call(self, call: Call, text: str, shell: Shell, entry: Entry | None = None) -> list[Hit]:
        if call.context.depth > MAX_DEPTH:
            return []
        if self.declared and self._is_declared(call):
            return [_hit("long-running", call, handover="start")]
        name = program_name(call.words[0])
        known = entry or tables.find(name, powershell=shell == "powershell")
        if known and (hits := self._rows(known, name, call, text, shell)) is not None:
            return hits
        if entry:
            return []
        self.unknown += known is None
        hits = self._rows(tables.get("<any>"), name, call, text, shell) or []
        return [hit._replace(guessed=known is None) for hit in hits]

    def _rows(
        self, entry: Entry, name: str, call: Call, text: str, shell: Shell
    ) -> list[Hit] | None:
        """What the first row that matches has to say, or None if no row does."""
        if entry.rows[0].action == "plain":
            return []
        words = [word.text for word in call.words]
        if entry.cmdlet:
            words = [_cmdlet_word(word) for word in words]
        whole = {word.partition("=")[0] for word in words} if entry.cmdlet else entry.whole
        arguments = Arguments(name, words, entry.values, entry.first, whole)
        for row in entry.rows:
            if not row.pattern.matches(arguments, call.context):
                continue
            if row.action == "ok" or _asks_for_help(arguments, row, entry):
                return []
            if row.action == "runs":
                hits = self._wrapped(row, call, arguments, text, shell)
                if hits or (hits is not None and "else" not in row.detail):
                    return hits
            elif self._applies(row.action, call.context):
                hit = _found(row, call, arguments)
                return [hit._replace(call=None) if entry.cmdlet else hit]
        return None

    def _applies(self, rule: str, context: Context) -> bool:
        needs = RULES[rule].needs
        return rule not in self.silence and (not needs or CONDITIONS[needs](context))

    def _wrapped(
        self, row: Row, call: Call, arguments: Arguments, text: str, shell: Shell
    ) -> list[Hit] | None:
        traits = row.detail.split()
        inner = wrappers.inner_call(call, arguments, row.pattern, traits)
        self.allowance -= len(call.words) + 10
        if inner is None or self.allowance < 0:
            return None
        if "script" in traits:
            hits = self._script(inner, arguments, text, shell, or_program="program" in traits)
        elif "task" in traits:
            hits = self._task(inner, text, shell)
        elif {"text", "each", "heredoc"}.isdisjoint(traits):
            hits = self.call(inner, text, shell)
        else:
            language = "bash" if "bash" in traits else shell
            language = "powershell" if "powershell" in traits else language
            hits = [
                hit
                for word in _texts(inner.words, traits)
                for hit in self._nested(word, text, language, inner.context)
            ]
        if "builtin" in traits:
            return hits
        start, end = call.words[0].start, call.words[-1].end
        if "heredoc" in traits:
            return [hit._replace(call=call) for hit in hits]
        if arguments.name == "pulse":  # Someone chose to have no limit, and knows about pulse.
            hits = [hit._replace(handover="") for hit in hits if RULES[hit.rule].verdict == "BLOCK"]
        return [hit._replace(call=call, start=start, end=end) for hit in hits]

    def _nested(self, word: Word, text: str, shell: Shell, context: Context) -> list[Hit]:
        """Judge shell text held in a word, and place the result in the text around it."""
        self.allowance -= len(word.text) + 30
        if self.allowance < 0:
            return []
        hits = self.text(word.text, shell, context._replace(job=None))
        # Edits carry over only if quoting has left the text as it was.
        shift = text.find(word.text, word.start, word.end)
        return [_shifted(hit, shift) if shift >= 0 else _placed(hit, word) for hit in hits]

    def _task(self, call: Call, text: str, shell: Shell) -> list[Hit]:
        return self.call(call, text, shell, tables.get("<task>"))

    def _script(
        self, call: Call, runner: Arguments, text: str, shell: Shell, *, or_program: bool
    ) -> list[Hit]:
        name, *extra = (word.text for word in call.words)
        folder = folder_of(runner, call.context.folder)
        scripts = self.packages.scripts(folder) if folder else {}
        if "--" in extra:
            passed = extra[extra.index("--") + 1 :]
        else:  # npm keeps options for itself unless they follow `--`.
            passed = [word for word in extra if runner.name != "npm" or not word.startswith("-")]
        if name not in scripts:
            program = or_program and tables.find(name)
            own = call._replace(words=tuple(word for word in call.words if word.text != "--"))
            return self._task(own, text, shell) or (self.call(own, text, shell) if program else [])
        body = f"{scripts[name]} {join(passed)}".rstrip()
        unknown, context = self.unknown, call.context._replace(folder=folder)
        whole = Word(body, 0, len(body))
        hits = [
            _through_runner(hit, body, call, runner)
            for hit in self._nested(whole, body, "bash", context)
        ]
        for hook in (f"pre{name}", f"post{name}"):
            if hook in scripts:
                hits += self._nested(Word(scripts[hook], 0, 0), "", "bash", context)
        # `"start": "node index.js"` tells less than its name does.
        if self.unknown > unknown and not any(hit.rule in flow.BLOCKING for hit in hits):
            hits = self._task(call, text, shell) or hits
        worst = sorted(hits, key=lambda hit: hit.rule not in flow.BLOCKING)[:1]
        return [hit._replace(name=name) for hit in worst]

    def _is_declared(self, call: Call) -> bool:
        from fnmatch import fnmatchcase

        words = [word.text.removeprefix("./") for word in call.words]
        return "--help" not in words and any(
            len(words) >= len(globs)
            and all(map(fnmatchcase, words, (glob.removeprefix("./") for glob in globs)))
            for globs in self.declared
        )


def _cmdlet_word(word: str) -> str:
    """One spelling of what PowerShell lets people write in several."""
    word = word.lower().removeprefix(".\\").removeprefix("./")
    return word.replace(":", "=", 1) if word.startswith("-") else word


def _asks_for_help(arguments: Arguments, row: Row, entry: Entry) -> bool:
    if not arguments.options or "--help" in row.pattern.options:
        return False
    words = arguments.words[1 : row.pattern.limit(arguments)]
    if "--help" in words or "-help" in words:
        return True
    if not words or len(arguments.operands) > len(row.pattern.path) + 1:
        return False
    if words[-1] == "-h":
        return "-h" not in entry.whole and len(arguments.options) == 1
    return words[-1] in ("--version", "-version", "-V")


def _found(row: Row, call: Call, arguments: Arguments) -> Hit:
    usual = RULES[row.action].fix
    fix = row.detail or usual
    if fix.partition(" ")[0] in mend.VERBS:
        edits = tuple(mend.edits(fix, call.words, arguments, row.pattern))
        return _hit(row.action, call, handover=usual)._replace(edits=edits)
    return _hit(row.action, call, handover="" if fix == "none" else fix)


def _hit(rule: str, call: Call, handover: str) -> Hit:
    name = program_name(call.words[0])
    return Hit(rule, call.words[0].start, call.words[-1].end, (), handover, call, name)


def _texts(words: Sequence[Word], traits: Container[str]) -> Sequence[Word]:
    if "each" in traits:
        commands = [word for word in words if not word.text.startswith("-")]
        return [word._replace(text=word.text.replace("npm:", "npm run ", 1)) for word in commands]
    if "joined" in traits:
        return [Word(" ".join(word.text for word in words), words[0].start, words[-1].end)]
    return words[:1]


def _shifted(hit: Hit, by: int) -> Hit:
    edits = tuple((start + by, end + by, new) for start, end, new in hit.edits)
    if any("'" in new or '"' in new for _, _, new in edits):
        edits = ()  # They would end the quotes around the text.
    return hit._replace(start=hit.start + by, end=hit.end + by, edits=edits, call=None)


def _placed(hit: Hit, word: Word) -> Hit:
    return hit._replace(start=word.start, end=word.end, edits=(), call=None)


def _through_runner(hit: Hit, body: str, call: Call, runner: Arguments) -> Hit:
    """package.json is not ours to edit, but the options passed on to its last command are."""
    typed = {word.text: word for word in call.words[1:]}
    dropped = [typed.get(body[start + 1 : end]) for start, end, new in hit.edits if not new]
    if dropped and all(dropped) and len(dropped) == len(hit.edits):
        return hit._replace(edits=tuple((word.start - 1, word.end, "") for word in dropped if word))
    added = [new for start, end, new in hit.edits if start == end and new.startswith(" -")]
    if len(added) != 1 or len(hit.edits) != 1 or hit.end != len(body):
        return hit._replace(edits=())
    dashes = " --" if runner.name == "npm" and "--" not in runner.options else ""
    end = call.words[-1].end
    return hit._replace(edits=((end, end, dashes + added[0]),))
