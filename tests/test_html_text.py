import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.html_text import html_to_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("Doors open at <time>19:30</time> sharp", "Doors open at 19:30 sharp"),
        ('Ends <time datetime="2027-05-01"></time>', "Ends 2027-05-01"),
        ("<form>£5</form><aside>9 €</aside><footer>9 to 5</footer>", "£5\n\n9 €\n\n9 to 5"),
        ("<select><option>S, £5<option selected>L, £6</select>", "[S, £5 / L, £6 (selected)]"),
        ("<label>Seats<input value=3></label><input type=hidden value=k>", "Seats [3]"),
        ("<input type=checkbox checked>Vegan", "[x] Vegan"),
        ("<button>18:00</button><button disabled>19:00</button>", "18:00 19:00 (disabled)"),
        ("<s>20</s> 10<sup>99</sup>", "~~20~~ 10^99^"),
        ('<span style="text-decoration: line-through">20</span> 15', "~~20~~ 15"),
        ("<span>Row 1</span><span>25 €</span>", "Row 1 25 €"),
        ("<span>W</span><span>ord</span> <span>9</span><span>.50</span>", "Word 9.50"),
        ("<x-price>12</x-price><x-price>30</x-price>", "12 30"),
        ("<b>Row 1</b><small>25 €</small>", "**Row 1** 25 €"),
        ('<template shadowrootmode="open">12 €</template><template>{x}</template>', "12 €"),
        ("<select><optgroup label=Monday><option>9:00</select>", "[Monday: 9:00]"),
        ("<ol type=a><li>Rent<li value=4>Pets</ol>", "- (a) Rent\n- (d) Pets"),
        ("<ol reversed><li>Silver<li>Gold</ol>", "- (2) Silver\n- (1) Gold"),
        (
            "<div role=table><div role=row><div>Out</div><div>In</div></div>"
            "<div role=rowgroup><div role=row><div></div><div>50</div></div></div></div>",
            "| Out | In |\n| --- | --- |\n|  | 50 |",
        ),
        ("<p hidden>Sold out</p>", "(hidden) Sold out"),
        ('<p aria-hidden="true">£7</p>', "£7"),
        ("<details><summary>Fees</summary>£2</details>", "**Fees**\n\n£2"),
        ('<a href="/t"><img alt="Track" src="x"></a>', "[Track](https://a.test/t)"),
        ('<iframe src="/m" title="Menu"></iframe>', "[Embedded page: Menu](https://a.test/m)"),
        (
            '<base href="/b/"><a href="c">on</a><a href="http://[">!</a>',
            "[on](https://a.test/b/c)!",
        ),
        ("<html><body>One</body></html><p>Two", "One\n\nTwo"),
        ('<?xml version="1.0" encoding="latin-1"?><meta charset="koi8-r"><p>Müller', "Müller"),
        ("<style>p{}</style><script>track()</script><!-- note -->a_b * c", "a_b * c"),
        ("<div>" * 1500 + "deep", "deep"),
        ("<font>" * 1500 + "deep", "deep"),
        ("Start" + "<div>" * 5000 + "deep", "Start\n\n[The rest is nested too deeply to read.]"),
        ("", ""),
    ],
    ids=lambda value: value[:30],
)
def test_facts_are_kept(html, text):
    assert html_to_text(html, "https://a.test/") == text


@pytest.mark.parametrize("wrap", ["{}", "<table><tr><td>Menu</td><td>{}</td></tr></table>"])
def test_a_table_keeps_its_columns_even_inside_a_layout(wrap):
    statement = """<table role="presentation"><tr><td>Date<td>Paid out<td>Paid in
        <tr><td>1 May<td><td><table><tr><td><p>50.00</table>
        <tr><td rowspan=2>2 May<td>a|b<td>&nbsp;<tr><td><td><img alt="7.00">
        <tr><td colspan=2>Total<td>57.00</table>"""
    lines = html_to_text(wrap.format(statement)).splitlines()[-6:]
    assert [
        [cell.strip() for cell in line[1:-1].split(" |")] for line in lines[:1] + lines[2:]
    ] == [
        ["Date", "Paid out", "Paid in"],
        ["1 May", "", "50.00"],
        ["2 May", r"a\|b", ""],
        ["2 May", "", "7.00"],
        ["Total", "", "57.00"],
    ]


def test_a_table_for_each_line_keeps_its_empty_cells():
    line = "<table><tr><td>1 May</td><td>{}</td><td>{}</td></tr></table>"
    assert html_to_text(line.format("50.00", "")) == "1 May | 50.00 |"
    assert html_to_text(line.format("", "50.00")) == "1 May | | 50.00"


TAGS = "table tr td th tbody caption div p a span form ul li b pre h1 button label font dl dd"
PIECES = [f"<{slash}{tag}>" for tag in TAGS.split() for slash in ("", "/")]
PIECES += ["<td rowspan=3 colspan=x>", "<td colspan=2>", "<p {a}=1 :b hidden>", "&#1;\0", "<img>"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=20))
def test_no_word_is_lost_in_broken_markup(pieces):
    text = html_to_text("".join(f"{piece} w{n}x " for n, piece in enumerate(pieces)))
    assert [n for n in range(len(pieces)) if f"w{n}x" not in text] == []
