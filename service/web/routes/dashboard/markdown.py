"""Markdown from GitHub as safe HTML. nh3 has the last word; the rules before it only keep text from vanishing."""

import re
from collections.abc import Sequence
from html import escape, unescape
from typing import Any
from urllib.parse import urljoin

import nh3
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

_TAGS = {
    *("a", "b", "blockquote", "br", "code", "dd", "del", "details", "div", "dl", "dt", "em", "hr", "i", "ins"),
    *("h1", "h2", "h3", "h4", "h5", "h6", "kbd", "li", "ol", "p", "pre", "s", "span", "strong", "sub", "summary"),
    *("sup", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul"),
}
_ATTRIBUTES = {"a": {"href", "title"}, "ol": {"start"}, "details": {"open"}}
_OPENING = re.compile(r"<(/?)([a-zA-Z][a-zA-Z0-9-]*)")
# The look-ahead comes first so that a tag which never closes is scanned once.
_IMAGE = re.compile(r"""<img\s(?=[^<>]*>)[^<>]*?\bsrc=["'](https?://[^"'<>]+)["'][^<>]*>""", re.IGNORECASE)
_TASK = re.compile(r"(<li>\s*(?:<p>)?)\[([ xX])\] ")


def render(text: str, base_url: str) -> Markup:
    """`base_url` is the thread's address on GitHub, against which relative links are meant."""

    def absolute(_tag: str, attribute: str, value: str) -> str | None:
        try:
            url = urljoin(base_url, value) if attribute == "href" else value
        except ValueError:
            return None
        return url if attribute != "href" or url.startswith(("https://", "http://", "mailto:")) else None

    html = _TASK.sub(lambda task: task[1] + ("☐ " if task[2] == " " else "☑ "), _PARSER.render(text))
    rel = "nofollow noopener noreferrer"
    return Markup(nh3.clean(html, tags=_TAGS, attributes=_ATTRIBUTES, attribute_filter=absolute, link_rel=rel))


def _image_link(url: str, description: str) -> str:
    """Loading an image would tell its host who reads a private thread, and when."""
    return f'<a href="{escape(url)}">{escape(f"Image: {description}" if description else "Image")}</a>'


def _image(_renderer: Any, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    return _image_link(str(tokens[index].attrGet("src")), tokens[index].content)


def _raw_html(_renderer: Any, tokens: Sequence[Token], index: int, *_rest: Any) -> str:
    """A tag that is not allowed shows as it was typed, where the sanitiser would drop it with its content."""
    html = _IMAGE.sub(lambda image: _image_link(unescape(image[1]), ""), tokens[index].content)
    return _OPENING.sub(lambda tag: tag[0] if tag[2].lower() in _TAGS else escape(tag[0]), html)


_PARSER = MarkdownIt("commonmark", {"breaks": True}).enable(["table", "strikethrough"])
_PARSER.add_render_rule("image", _image)
_PARSER.add_render_rule("html_block", _raw_html)
_PARSER.add_render_rule("html_inline", _raw_html)
