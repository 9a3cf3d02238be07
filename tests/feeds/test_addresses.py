from ipaddress import ip_address

import pytest

from service.errors import UsageError
from service.feeds import addresses

PRIVATE = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.9 100.64.0.1 192.0.0.100 224.0.0.1
255.255.255.255 ::1 :: fe80::1 fc00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::"""


def test_only_addresses_on_the_internet_are_public():
    public = ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]

    assert [each for each in PRIVATE.split() + public if addresses.is_public(ip_address(each))] == public


def test_one_private_address_among_public_ones_refuses_the_name(dns):
    dns.update({"good.test": ["93.184.216.34"], "mixed.test": ["93.184.216.34", "10.0.0.1"]})

    assert addresses.resolve(addresses.parse("https://good.test/"), allow_private=False) == ["93.184.216.34"]
    with pytest.raises(addresses.PrivateAddress, match="GAPLESS_ALLOW_PRIVATE_URLS"):
        addresses.resolve(addresses.parse("https://mixed.test/"), allow_private=False)


@pytest.mark.parametrize(
    "url",
    [
        "",
        "a.test/hook",
        "ftp://a.test",
        "https://",
        "http://a.test:99999",
        "http://a b/",
        "http://a..b/",
        "http://[::1",
        "http://a.test/\nX: y",
        "http://xn--/",
        "http://a.test/" + "x" * 3000,
    ],
    ids=lambda url: url[:20],
)
def test_a_wrong_url_is_refused_with_an_example(url):
    with pytest.raises(UsageError, match=r"such as https://example\.com"):
        addresses.parse(url)


def test_what_is_shown_of_a_url_holds_no_secret():
    assert addresses.origin(addresses.parse("https://me:pw@a.test:8443/key?token=t")) == "https://a.test:8443"
