import pytest

from service.web.routes.dashboard.markdown import render

BASE = "https://github.test/acme/widgets/issues/7"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<script>alert(1)</script>", "&lt;script&gt;alert(1)&lt;/script&gt;"),
        ("Use Vec<T> here", "Use Vec&lt;T&gt; here"),
        ("<details><summary>Log</summary>long</details>", "<details><summary>Log</summary>long</details>"),
        ("- [x] done\n- [ ] owed", "<li>☑ done</li>\n<li>☐ owed</li>"),
        ("|a|\n|-|\n|b|", "<td>b</td>"),
        ("~~old~~", "<s>old</s>"),
        ("[next](8)", 'href="https://github.test/acme/widgets/issues/8"'),
        ("![the crash](https://img.test/a.png)", ">Image: the crash</a>"),
        ('<img width="9" src="https://img.test/a.png?a=1&amp;b=2">', 'href="https://img.test/a.png?a=1&amp;b=2"'),
        ('<a href="http://[">broken</a>', ">broken</a>"),
    ],
)
def test_what_people_write_stays_readable(text, expected):
    assert expected in render(text, BASE)


@pytest.mark.parametrize(
    ("text", "banned"),
    [
        ('<a href="javascript:alert(1)">x</a>', "javascript"),
        ('<a href=" JaVa&#10;Script:alert(1)">x</a>', "href"),
        ("[x](data:text/html,hello)", "href"),
        ('<p onclick="alert(1)" style="color:red" class="top" id="content">x</p>', "="),
        ("<img src=x onerror=alert(1)>", "<img"),
        ('<form action="/sign-out"><button>x</button></form>', "<form"),
        ("<svg><style>*{}</style></svg>", "<s"),
        ("</div></article>x", "</div>"),
        ("<!-- a template's hint -->", "hint"),
    ],
)
def test_nothing_in_a_body_can_act_or_restyle_the_page(text, banned):
    assert banned not in render(text, BASE)
