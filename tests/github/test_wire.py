import json
import re

from hypothesis import example, given, settings
from hypothesis import strategies as st

from service.github import wire

TEXT = st.text(st.sampled_from('a\\u0d8"é😀\x00\ud800\udc00'), max_size=12)


@settings(max_examples=300)
@given(TEXT, st.sampled_from([b"", b"\xef\xbb\xbf"]))
@example("\\u0000", b"")
def test_text_comes_through_whole_except_for_what_databases_refuse(text, byte_order_mark):
    body = json.dumps({"body": text}).encode()

    decoded = wire.decode(byte_order_mark + body, dict)

    assert decoded == {"body": re.sub("[\x00\ud800-\udfff]", "\ufffd", json.loads(body)["body"])}


def test_bytes_that_are_not_utf_8_are_replaced():
    assert wire.decode(b'{"body": "caf\xe9"}') == {"body": "caf\ufffd"}
