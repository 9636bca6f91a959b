"""How the everyday tools report a failure: one row for each form of report.

A row only says where a report begins and how far it goes. `failures` reads the message and the
place out of it, in one way for all tools. Where two rows match a line, the first has it.
"""

from budget.formats.builds import BUILDS, FATAL_WARNING
from budget.formats.compiled_runners import COMPILED_RUNNERS
from budget.formats.crashes import CRASHES
from budget.formats.script_runners import SCRIPT_RUNNERS

FORMATS = (*SCRIPT_RUNNERS, *COMPILED_RUNNERS, *BUILDS, FATAL_WARNING, *CRASHES)
