"""Web addresses: checking them, and showing them without their secrets."""

import re
from urllib.parse import SplitResult, unquote, urlsplit

from pulse.base.secrets import URL_PARAMETER
from pulse_io.text import HIDDEN

_LONGEST = 8000


def checked(text: str) -> str:
    """The URL, or a ValueError that says what is wrong with it."""
    url = text.strip()
    if len(url) > _LONGEST:
        raise ValueError(f"the URL is longer than {_LONGEST:,} characters")
    if problem := _problem(url):
        example = "http://127.0.0.1:3000/health"
        raise ValueError(f"{masked(url)!r} is not a URL such as {example}: {problem}")
    return url


def masked(url: str) -> str:
    """The URL as it may be printed: no password, and no parameter that is named like one."""
    start = match.end() if (match := re.match(r"\s*[A-Za-z][\w+.-]*://", url)) else 0
    # In a malformed URL, a `/` or `#` may well be part of the password.
    end = len(url) if _problem(url) else start + len(urlsplit(url).netloc)
    if (at := url.rfind("@", start, end)) >= 0:
        user, colon, password = url[start:at].partition(":")
        # A name with no password is how many services take a token.
        url = url[:start] + (user + colon if password else "") + HIDDEN + url[at:]
    return re.sub(URL_PARAMETER + "[^&#]*", rf"\1{HIDDEN}", url)


def secrets(url: str) -> list[str]:
    """What `masked` hides, in each spelling that a server might repeat."""
    import base64

    parts = urlsplit(url)
    found = [value for _, value in re.findall(URL_PARAMETER + "([^&#]*)", url)]
    if pair := credentials(url):
        found += [parts.password or parts.username or "", base64.b64encode(pair).decode()]
    return found + [unquote(secret) for secret in found]


def credentials(url: str) -> bytes | None:
    """`user:password`, if the URL has either."""
    parts = urlsplit(url)
    if not (parts.username or parts.password):
        return None
    return unquote(f"{parts.username}:{parts.password or ''}").encode()


def host_and_port(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return parts.hostname or "", parts.port or (443 if parts.scheme == "https" else 80)


def _problem(url: str) -> str | None:
    if not url.lower().startswith(("http://", "https://")):
        return "it must begin with http:// or https://"
    if not url.isprintable():
        return "it has a control character"
    try:
        parts = urlsplit(url)
    except ValueError:
        return "its host cannot be read"
    if not _has_good_port(parts):
        return "its port must be from 1 to 65535"
    from pulse.base.addresses import is_host

    return None if is_host(parts.hostname or "") else "its host is missing or malformed"


def _has_good_port(parts: SplitResult) -> bool:
    try:
        return parts.port != 0
    except ValueError:
        return False
