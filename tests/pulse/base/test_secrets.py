import pytest

from pulse.base.secrets import masked, shared_line


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("curl -u ann:hunter22 x", "curl -u ann:*** x"),
        ("docker login -u ann -p hunter22 host", "docker login -u ann -p *** host"),
        ("redis-cli -a hunter22 ping; mkdir -p a", "redis-cli -a *** ping; mkdir -p a"),
        ("keytool -storepass hunter22 -list", "keytool -storepass *** -list"),
        ("openssl enc -pass pass:hunter22", "openssl enc -pass ***"),
        ("npm config set //r/:_authToken hunter22", "npm config set //r/:_authToken ***"),
        ("az login && mkdir -p out; ffmpeg -pass 1", "az login && mkdir -p out; ffmpeg -pass 1"),
        ("so...correct, then", "so...correct, then"),
        ("git clone https://ci:p4ss@host/r", "git clone https://ci:***@host/r"),
        ("-----BEGIN RSA PRIVATE KEY-----\nMIIE+a/b\n", "-----BEGIN RSA PRIVATE KEY-----***"),
        ("pulse run --ping https://hc.example/abc x", "pulse run --ping https://*** x"),
        ("curl https://hc-ping.com/abc", "curl https://hc-ping.com/***"),
        ("said correct horse...", "said ***..."),
        ("'correct h...e battery' != 'correct'", "'***...***' != 'correct'"),
        ("the second line", "the ***"),
    ],
)
def test_a_secret_is_hidden_whole_or_in_part(text, shown):
    assert masked(text, ["correct horse battery", "first line\nsecond line"]) == shown


def test_a_line_is_masked_before_it_is_cut_and_whatever_its_colours():
    assert shared_line(f"use \x1b[1mghp_\x1b[0m{'x1' * 100} here", 20) == "use *** here"
