"""HTML as the text that a reader sees."""

import random

import pytest

from capabilities.common.errors import ToolError
from documents.formats import page_text
from documents.html_text import html_to_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<title>T</title><h2>A <em>b</em>c</h2><p>one\n two<p>three<br>four", "T\n## A bc\none two\nthree\nfour"),
        ("<p>Fish &amp; chips&nbsp;&euro;5 &#8211; soft&shy;ware", "Fish & chips €5 – software"),
        ("<script>if (a<b) x('<p>no')</script><style>p{}</style><!-- no --><template><p>no</template>yes", "yes"),
        ('<p hidden>no<p style="color:red; display: none">no<p>yes', "yes"),
        ("<ul><li hidden>no<li>yes<ul><li>inner</ul><li><p>last</ul>", "- yes\n- inner\n- last"),
        ('<body style="display:none"><div role="tabpanel" hidden>yes</div>', "yes"),
        ('<ol start="4"><li>a<li>b</ol>', "4. a\n5. b"),
        ("<pre>def f():\n    return <b>1</b></pre>", "def f():\n    return 1"),
        ("<nav>menu</nav><aside>aside</aside><footer>foot</footer>", "menu\naside\nfoot"),
        ("10<sup>6</sup> on the 1<sup>st</sup>, <del>$20</del> $15", "10^6 on the 1st, ~~$20~~ $15"),
        ('<img alt="A chart"><svg><title>icon</title><text>42</text></svg>', "A chart 42"),
        ('<input type="password" value="no"><input type="submit" value="Send">', "Send"),
        ("<![if !IE]>a<![endif]><![bogus]>b</div></table></h1>", "ab"),
    ],
)
def test_all_visible_text_is_kept_and_nothing_else(html, text):
    assert html_to_text(html) == text + "\n"


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        ("<tr><th>Region<th>Price<tr><td>osaka-3<td><p>$0.0873</p>", "Region | Price\nosaka-3 | $0.0873"),
        ("<caption>Plans</caption><tr><td>a<br>b<td><td>c", "Plans\na b |  | c"),
        ("<tr><td rowspan=2>Asia<td>Osaka<tr><td>Seoul<tr><td>EU<td>Oslo", "Asia | Osaka\nAsia | Seoul\nEU | Oslo"),
        ("<tr><td colspan=2>both<td>x", "both | both | x"),
        ("<tr><td>menu<td><table><tr><td>a<td>1<tr><td>b<td>2</table>", "menu\na | 1\nb | 2"),
        ("<tr><td><div>a</td><td>b</div></td></tr>", "a | b"),
    ],
)
def test_a_table_row_is_one_line_that_makes_sense_alone(rows, text):
    assert html_to_text(f"<table>{rows}</table>") == text + "\n"


def test_link_addresses_follow_the_text_once_each():
    html = """<p>See <a href="../terms">our <b>terms</b></a>, <a href="#top">top</a> or
        <a href="javascript:go()">go</a>.<p><a href="/terms">Terms</a><a href="//other.example/a b">Other</a>"""
    assert html_to_text(html, "https://example.com/shop/cart").splitlines() == [
        "See our terms, top or go.",
        "Terms Other",
        "## Links",
        "[our terms](https://example.com/terms)",
        "[Other](https://other.example/a%20b)",
    ]


def test_endless_nesting_loses_no_text():
    assert html_to_text("<div><b>x " * 3000).split() == ["x"] * 3000


def test_no_tag_soup_loses_or_repeats_a_word():
    rng = random.Random(2)
    names = ["table", "tr", "td", "th", "caption", "p", "div", "li", "ol", "a", "h2", "pre", "br", "dd", "option"]
    for _ in range(1500):
        words = [f"w{number}" for number in range(rng.randrange(25))]
        html = "".join(f"<{rng.choice(['', '', '/'])}{rng.choice(names)}> {word} " for word in words)
        assert sorted(word for word in html_to_text(html).split() if word[0] == "w") == sorted(words), html


def test_broken_markup_never_raises():
    rng = random.Random(3)
    pieces = "< > </ <! <![ ]> <!-- --> &# &#x 9999999999999 ; <a href=' http://[ <td colspan=0 rowspan=² <base \0"
    for _ in range(1500):
        assert "\0" not in html_to_text("".join(rng.choices([*pieces.split(" "), " "], k=20)), "http://example.com/")


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('<svg role="img" aria-label="Not included"><path/></svg>', "Not included"),
        ("<svg><title>Included</title></svg>", "Included"),
        ('<span title="Yes"><i class="fa fa-check"></i></span>', "Yes"),
        ('<i class="fa-solid fa-xmark fa-lg"></i>', "[xmark]"),
        ('<svg><use xlink:href="/all.svg#tick"></use></svg>', "[tick]"),
        ('<img src="/img/cross.png?v=2">', "[cross]"),
        ("<svg><path/></svg>", "[icon]"),
        ('<input type="checkbox" checked disabled>', "[x]"),
        ('<svg aria-label="Yes"></svg><span class="sr-only">Yes</span>', "Yes"),
        ('<svg aria-label="Yes" style="display:none"><title>Yes</title></svg><img src="gap.gif" alt="">', ""),
    ],
)
def test_a_cell_with_only_an_icon_says_what_the_icon_is(cell, text):
    assert html_to_text(f"<table><tr><td>SSO<td>{cell}<td>end</table>") == f"SSO | {text} | end\n"


def test_a_title_across_a_table_is_given_once():
    assert html_to_text("<table><tr><th colspan=3>Security<tr><td>a<td>b<td>c") == "Security\na | b | c\n"


def test_hidden_text_is_shown_only_for_a_page_that_has_almost_nothing_else():
    hidden = "<div hidden><p>The team plan costs $48 a month.</div><script>show()</script>"
    note, *text = page_text(f"<p>Loading…{hidden}".encode(), "a").splitlines()
    assert "without JavaScript" in note
    assert text == ["Loading…", "The team plan costs $48 a month."]
    assert "$48" not in page_text(("<p>A page with words of its own." * 3 + hidden).encode(), "a")


@pytest.mark.parametrize("start", ["<a ", "<!--", '<a b="', "</", "<?"])
def test_markup_that_never_ends_is_text_or_in_bulk_is_refused(start):
    assert html_to_text(f"<p>one {start} two").split()[-1] == "two"
    with pytest.raises(ToolError, match="never end"):
        html_to_text(start * 4000)
