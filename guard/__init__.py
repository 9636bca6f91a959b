"""Shell text in, a verdict and a rewrite out. What is checked is never executed.

>>> check("cd web && npm run dev").rewrite
'cd web && pulse start --name dev --any-port -- npm run dev'
"""

from guard.checker import MAX_BYTES, TooLarge, check, wrap
from guard.report import Finding, Report
from guard.rules import Verdict

__all__ = ["MAX_BYTES", "Finding", "Report", "TooLarge", "Verdict", "check", "wrap"]
