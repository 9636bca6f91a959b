"""Only `pulse.platform` asks which system this is. import-linter holds the imports."""

import re
from pathlib import Path

import pulse

ASKS = re.compile(
    r"\b(os\.name|os\.uname|sys\.platform|platform\.system\(\))"
    r"|\b(has|get)attr\((os|signal|socket|errno|select),"
)


def test_only_platform_asks_which_system_this_is():
    package = Path(pulse.__file__).parent
    asking = {
        path.relative_to(package)
        for path in package.rglob("*.py")
        if ASKS.search(path.read_text(encoding="utf-8"))
    }
    assert Path("platform/system.py") in asking
    assert [path for path in asking if path.parts[0] != "platform"] == []
