"""What a file is likely to be, by its name."""

import re

_SOURCE = (
    r"(?i)\.(py|ipynb|(ba|z)?sh|ps1|[mc]?[jt]sx?|rb|pl|r|jl|lua|php|sql|awk|go|rs|java|[ch](pp)?"
    r"|ya?ml|toml|ini|cfg|conf)$|file$|(config|cfg|params|settings)[^/]*\.json$"
)


def is_source(name: str) -> bool:
    """Code or settings, which people write by hand."""
    return bool(re.search(_SOURCE, name))


def is_log(name: str) -> bool:
    return bool(re.search(r"(?i)(^|[\\/._-])logs?(\.txt)?$", name))


def is_database(name: str) -> bool:
    return name.lower().endswith((".db", ".sqlite", ".sqlite3", ".duckdb"))
