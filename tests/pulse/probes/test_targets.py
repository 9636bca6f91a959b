"""Reading ports, URLs, statuses and headers."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pulse.base import urls
from pulse.base.addresses import Address, is_loopback
from pulse.probes import web
from pulse.services.criteria import Criteria


@pytest.mark.parametrize(
    ("text", "host", "port"),
    [
        ("3000", "localhost", 3000),
        (" :80 ", "localhost", 80),
        ("DB_1.internal:5432", "db_1.internal", 5432),
        ("127.0.0.1:65535", "127.0.0.1", 65535),
        ("[::1]:3000", "::1", 3000),
    ],
)
def test_an_address_reads_back_from_its_own_spelling(text, host, port):
    assert Address.parse(text) == (host, port) == Address.parse(str(Address(host, port)))


@pytest.mark.parametrize(
    "text",
    ["", "0", "65536", "-1", "http", "db:", "::1", "::1:80", "[db]:80", "a b:80", "1.2.3.999:80"],
)
def test_bad_addresses_are_refused(text):
    with pytest.raises(ValueError, match="is not a"):
        Address.parse(text)


def test_only_this_machine_is_loopback():
    ours = [
        "localhost",
        "app.localhost",
        "127.8.0.1",
        "127.1",
        "::1",
        "::ffff:127.0.0.1",
        "0.0.0.0",
    ]
    others = ["localhost.example", "notlocalhost", "127.0.0.1.example", "192.0.2.1", "::2", ""]
    assert [host for host in ours + others if is_loopback(host)] == ours


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("http://ann:s3cret@db/x", "http://ann:***@db/x"),
        ("http://ann:s3@cret@db/x", "http://ann:***@db/x"),
        ("https://s3cret@db", "https://***@db"),
        ("http://db/?a=1&api_key=s3cret&b=2", "http://db/?a=1&api_key=***&b=2"),
        ("http://localhost:5173/@vite/client", "http://localhost:5173/@vite/client"),
    ],
)
def test_a_url_is_shown_without_its_secrets(url, shown):
    assert urls.checked(f" {url}\n") == url
    assert urls.masked(url) == shown


@pytest.mark.parametrize(
    "url",
    [
        "ann:s3cret@db/health",
        "ftp://ann:s3cret@db",
        "http://ann:s3cret@",
        "http://ann:s3cret/x@db",
        "http://ann:s3cret@db:99999",
        "http://ann:s3cret@db:0",
        "http://ann:s3cret@[::1",
        "http://ann:s3cret@d b/",
        "http://ann:s3cret@db/\x1b[2J",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(ValueError, match="is not a URL") as refusal:
        urls.checked(url)
    assert "s3cret" not in str(refusal.value)


@given(st.text("ab:@/#?[]%. é", max_size=8), st.sampled_from(["db", "db:x", "[::1]:80", ""]))
def test_no_password_survives_masking(noise, host):
    assert "s3cret" not in urls.masked(f"http://ann:s3cret{noise}s3cret@{host}/")


@given(st.sampled_from(["", "http://", "[", "X: "]), st.text(max_size=20))
def test_any_text_is_read_to_a_fixed_point_or_refused(start, rest):
    spellings = {
        urls.checked: str,
        Address.parse: str,
        web.statuses: ",".join,
        web.header: ":".join,
    }
    for parse, spell in spellings.items():
        with suppress(ValueError):
            value = parse(start + rest)
            assert parse(spell(value)) == value


def test_statuses():
    query = web.Query(expect=web.statuses("204, 3XX"))
    assert [status for status in (200, 204, 301, 404) if query.expects(status)] == [204, 301]
    for text in ("", "ok", "20", "600", "2x0"):
        with pytest.raises(ValueError, match="is not a status"):
            web.statuses(text)


@pytest.mark.parametrize("text", ["Bearer s3cret", "Bearer s3cret: x", "A: s3cret\r\nB: c"])
def test_a_bad_header_is_not_repeated(text):
    with pytest.raises(ValueError) as refusal:
        web.header(text)
    assert "s3cret" not in str(refusal.value)


def test_stored_criteria_keep_the_port_of_a_url_but_not_its_password():
    stored = Criteria(urls=("http://a:s3cret@localhost:81/",), ready_log="up").to_json()
    assert "s3cret" not in str(stored)
    assert Criteria.from_json(stored) == Criteria((Address("localhost", 81),), ready_log="up")
    assert Criteria.from_json({"ports": [None]}).empty
