"""How runtimes report a crash."""

from budget.formats.model import FILE, LINE, PLACE, Extent, Format, Role

_EXCEPTION = r"[\w.$\\]*(?:Error|Exception)\b"

CRASHES = (
    Format(
        "Python",
        "Traceback (most recent call last):",
        r"(?:\+ Exception Group )?Traceback \(most recent call last\):",
        Role.SUSPECT,
        Extent.TRACE,
    ),
    Format(
        "Node.js, Java, .NET",
        "TypeError: no city\nat ship (cart.js:3:1)",
        rf"(?=(?:Exception in thread \".*\" |Unhandled exception\. |Uncaught )?{_EXCEPTION}"
        r"(?:.*\n){1,6}at )",
        Role.SUSPECT,
        Extent.TRACE,
    ),
    Format(
        "Ruby, PHP",
        "a.rb:2:in `parse': bad row (RuntimeError)",
        r"(?=\S+:\d+:in .+': .* \([\w:]+\)$|(?:PHP )?Fatal error: +Uncaught)",
        Role.SUSPECT,
        Extent.TRACE,
    ),
    Format(
        "Lua",
        "lua: a.lua:1: attempt to index a nil value",
        rf"(?:/\S*/)?lua[\w.]*+: {PLACE}: (?P<message>.+)",
        Role.SUSPECT,
        Extent.TRACE,
    ),
    Format(
        "Perl",
        "no such cart at a.pl line 3.",
        rf"(?!BEGIN failed|Compilation failed)"
        rf"(?P<message>.+) at (?=\S+ line \d){FILE} line {LINE}[.,]",
        Role.SUSPECT,
        Extent.NONE,
    ),
    Format(
        "Go, Rust, sanitizers",
        "panic: assignment to entry in nil map",
        r"(?=panic: |fatal error: .*\n(?:.*\n)?goroutine|thread '.*panicked at|==\d+==ERROR: )",
        Role.SUSPECT,
        Extent.TRACE,
    ),
)
