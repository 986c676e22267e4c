"""HTML as Markdown, for pages, mail and documents. Some clutter is better than a missing fact.

A library writes the Markdown. The code here first rewrites what it would drop or run together.
"""

import re
from contextlib import suppress
from urllib.parse import urljoin

import html_to_markdown
import lxml.html
from lxml import etree
from lxml.html import HtmlElement

MAX_CELL = 1000  # characters; a table with a longer cell lays out a page, and holds no data
MAX_SPAN = 50  # columns or rows that one cell may cover
MAX_DEPTH = 500  # of elements; below it, only the words are kept
MAX_OPTIONS = 60  # of one drop-down list

_OPTIONS = html_to_markdown.ConversionOptions(
    compact_tables=True,
    max_depth=2 * MAX_DEPTH,
    extract_metadata=False,
    sup_symbol="^",  # or 10<sup>99</sup> would read as 1099
    bullets="-",
    preprocessing=html_to_markdown.PreprocessingOptions(enabled=False),  # it drops forms
)
_NOT_TEXT = ("title", "meta", "link", "script", "style", "template", "datalist", etree.Comment)
_BOXES = ("form", "fieldset", "legend", "nav", "aside", "header", "footer", "dialog", "noscript")
_KEPT_ATTRIBUTES = {"href", "colspan", "rowspan", "start"}
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_HIDING_STYLE = re.compile(r"(?i)display\s*:\s*none|visibility\s*:\s*hidden")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PADDING = re.compile("(?:[\u034f\u200b\u200c\u00ad\ufeff][ \u00a0\u2007]*){3,}")  # in newsletters


def html_to_text(html: str, url: str = "") -> str:
    """All that a person could read there. With `url`, its links become whole addresses."""
    return tree_to_text(parse(html, url))


def parse(html: str, url: str = "") -> HtmlElement:
    """The document's tree, however broken its markup is."""
    parser = lxml.html.HTMLParser(encoding="utf-8", huge_tree=True)
    # Browsers read on after these tags, as after the footer that a mailing list adds.
    html = re.sub(r"(?i)</(?:body|html)\s*>", "", _NOT_IN_XML.sub(" ", html))
    html = re.sub(r"(?i)&#(?:0*(?:[1-8]|1[124-9]|2\d|3[01])|x0*(?:[1-8bcef]|1[\da-f]));", " ", html)
    tree = etree.fromstring(html.encode(), parser)
    if tree is None:
        return parser.makeelement("html")
    if any("depth" in error.message for error in parser.error_log.filter_from_fatals()):
        tree.append(_element("p", "[The rest is nested too deeply to read.]"))
    base = _joined(url, tree.xpath("string(//base/@href)"))
    for link in tree.iter("a", "link", "iframe", "frame"):
        if address := link.get("href") or link.get("src"):
            link.set("href", "" if address.startswith("#") else _joined(base, address))
    return tree


def tree_to_text(tree: HtmlElement) -> str:
    """This changes the tree."""
    for shown in tree.xpath("//template[@shadowrootmode]"):
        shown.tag = "div"
    etree.strip_elements(tree, *_NOT_TEXT, with_tail=False)
    _describe_media(tree)
    _describe_fields(tree)
    _spell_out_markers(tree)
    _mark_up_grids(tree)
    _simplify(tree)
    _separate_neighbours(tree)
    for table in reversed(list(tree.iter("table"))):  # inner ones first
        _arrange(table)
    for deepest in tree.xpath("/".join("*" * MAX_DEPTH)):
        deepest.text = " ".join(deepest.itertext())
        del deepest[:]
    source = lxml.html.tostring(tree, encoding="unicode")
    result = html_to_markdown.convert(source, _OPTIONS)
    text = _PADDING.sub(" ", result.content or "").replace("\u00a0", " ")
    text = text.replace("\\[", "[").replace("\\]", "]")  # it is for reading, not for rendering
    return re.sub(r"\n{3,}", "\n\n", re.sub(r"(?m)(?<! ) +$", "", text)).strip()


def words(element: HtmlElement) -> str:
    """Its text on one line."""
    return " ".join(element.text_content().split())


def _joined(base: str, address: str) -> str:
    with suppress(ValueError):
        return urljoin(base, address.strip()) if base else address.strip()
    return ""


def _element(tag: str, text: str = "") -> HtmlElement:
    element = lxml.html.Element(tag)
    element.text = text
    return element


def _replace(element: HtmlElement, text: str, tag: str = "span") -> None:
    element.tag, element.text = tag, text
    del element[:]


def _describe_media(tree: HtmlElement) -> None:
    """A tick in a table, or a button, is often a picture with a description."""
    for picture in list(tree.iter("img", "svg")):
        label = picture.get("alt") or picture.get("aria-label") or " ".join(picture.itertext())
        _replace(picture, f" {label} " if label.strip() else "")
    for frame in list(tree.iter("iframe", "frame")):
        _replace(frame, f"Embedded page: {frame.get('title', '')}" * bool(frame.get("href")), "a")
    for element in tree.xpath("//*[@aria-label or self::time][not(*)][not(normalize-space())]"):
        if element.tag not in ("input", "textarea"):
            element.text = element.get("aria-label") or element.get("datetime")


def _describe_fields(tree: HtmlElement) -> None:
    """A form's choices and values, in brackets."""
    for field in list(tree.iter("input", "select", "textarea")):
        kind = field.get("type", "").lower()
        if field.tag == "select":
            options = [_option(one) for one in field.iter("option")]
            more = [f"{len(options) - MAX_OPTIONS} more"] if len(options) > MAX_OPTIONS else []
            shown = " / ".join(options[:MAX_OPTIONS] + more)
        elif kind in ("checkbox", "radio"):
            shown = "x" if "checked" in field.attrib else " "
        elif kind in ("hidden", "password"):
            shown = ""
        else:
            shown = field.get("value") or words(field)
        _replace(field, f" [{shown}] " if shown else " ")
    for button in tree.iter("button"):
        button.tag = "span"
        button.text = f" {button.text or ''}"
        button.append(_element("span", f"{_state(button)} "))


def _option(option: HtmlElement) -> str:
    group = option.xpath("string(parent::optgroup/@label)")
    return f"{group}{group and ': '}{words(option) or option.get('label', '')}{_state(option)}"


def _state(control: HtmlElement) -> str:
    return "".join(f" ({state})" for state in ("selected", "disabled") if state in control.attrib)


def _spell_out_markers(tree: HtmlElement) -> None:
    """Terms refer to "clause b", but Markdown only counts upwards in digits."""
    for listed in tree.xpath("//ol[@reversed or li/@value or (@type and @type != '1')]"):
        items = listed.findall("li")
        step = -1 if "reversed" in listed.attrib else 1
        number = _whole(listed.get("start"), len(items) if step < 0 else 1)
        for item in items:
            number = _whole(item.get("value"), number)
            item.text = f"({_marker(number, listed.get('type', '1'))}) {item.text or ''}"
            number += step
        listed.tag = "ul"


def _whole(text: str | None, default: int) -> int:
    return int(text) if text and re.fullmatch("[0-9]{1,9}", text) else default


def _marker(number: int, kind: str) -> str:
    marker = str(number)
    if kind in ("a", "A") and 0 < number <= 26:
        marker = chr(ord("a") + number - 1)
    elif kind in ("i", "I") and 0 < number < 40:
        marker = "x" * (number // 10) + _ROMAN_UNITS[number % 10]
    return marker.upper() if kind.isupper() else marker


def _mark_up_grids(tree: HtmlElement) -> None:
    """A table that is drawn with <div>s, as banks' pages often are, is told by its roles."""
    for grid in tree.xpath("//div[@role='table' or @role='grid'][not(.//table)]"):
        rows = grid.xpath("(. | *[@role='rowgroup'])/*[@role='row']")
        for row in rows:
            for cell in row.iterchildren(etree.Element):
                cell.tag = "th" if cell.get("role") == "columnheader" else "td"
            row.getparent().tag, row.tag = "tbody", "tr"
        if rows:
            grid.tag = "table"


def _simplify(tree: HtmlElement) -> None:
    for element in tree.iter(etree.Element):
        attributes = element.attrib
        if element.tag in _BOXES or element.tag in ("head", "frameset", "noframes"):
            element.tag = "div"
        elif "-" in element.tag and not len(element):  # a page's own, such as <shop-price>
            element.tag = "span"
        if not attributes:
            continue
        style = attributes.get("style", "")
        # A closed tab may hold the prices, and a hidden "Sold out" may not be true.
        if ("hidden" in attributes or _HIDING_STYLE.search(style)) and words(element):
            first = next(element.iter("td", "th", "li"), element)
            first.text = f" (hidden) {first.text or ''}"
        if "line-through" in style and element.tag == "span":
            element.tag = "del"
        if "href" in attributes and re.match(r"(?i)javascript:|data:|$", attributes["href"]):
            del attributes["href"]
        for name in set(attributes) - _KEPT_ATTRIBUTES:
            with suppress(ValueError, KeyError):  # a name that lxml reads but cannot write
                del attributes[name]


def _separate_neighbours(tree: HtmlElement) -> None:
    """A style sheet usually sets them apart: <span>Row 1</span><span>25 €</span>."""
    for element in tree.iter("span", "a", "label", "time", "b", "strong", "small", "data"):
        following = element.getnext()
        if not element.tail and following is not None and following.tag != "sup":
            before, after = element.text_content()[-1:], following.text_content()[:1]
            is_word = before.isalpha() and after.islower()
            if before.isalnum() and after.isalnum() and not is_word:
                element.tail = " "


def _arrange(table: HtmlElement) -> None:
    """Keep a table of data, with each value in its column. Take apart one that is only layout."""
    rows = table.xpath("./tr | ./*[not(self::table)]/tr")
    grid = [row.xpath("./td | ./th | ./div/td") for row in rows]
    is_layout = table.find(".//table") is not None or any(
        len(cell.text_content()) > MAX_CELL and len(words(cell)) > MAX_CELL
        for cells in grid
        for cell in cells
    )
    if not is_layout and sum(len(cells) > 1 for cells in grid) > 1:
        _fill_spans(rows, grid)
        return
    for row, cells in zip(rows, grid, strict=True):
        # Mail often has a table for each line of a statement, so even its empty cells count.
        texts = [words(cell) for cell in cells]
        is_line = sum(map(bool, texts)) > 1 and max(map(len, texts)) <= MAX_CELL
        if is_line and row.find(".//table") is None:
            _join_cells(cells)
        else:
            for cell in cells:
                cell.tag = "div"
        row.tag = "div"
    for part in [table, *table.xpath("./thead | ./tbody | ./tfoot | ./caption | ./td | ./th")]:
        part.tag = "div"


def _join_cells(cells: list[HtmlElement]) -> None:
    for cell in cells:
        for block in cell.iter("div", "p", "br", "h1", "h2", "h3", "h4"):
            block.tag, block.tail = "span", f" {block.tail or ''}"
        cell.tag = "span"
        if cell is not cells[-1]:
            cell.tail = " |" * _span(cell, "colspan") + " "


def _fill_spans(rows: list[HtmlElement], grid: list[list[HtmlElement]]) -> None:
    """Markdown has no merged cells. One that covers several rows is repeated in each."""
    above: dict[int, tuple[str, int]] = {}  # by column: the text, and the last row that it covers
    for number, (row, cells) in enumerate(zip(rows, grid, strict=True)):
        above = {column: merged for column, merged in above.items() if merged[1] >= number}
        if not above and not any(cell.attrib for cell in cells):
            continue
        filled: list[HtmlElement] = []
        for cell in [*cells, None]:
            while len(filled) in above:
                filled.append(_element("td", above[len(filled)][0]))
            if cell is None:
                break
            width, height = _span(cell, "colspan"), _span(cell, "rowspan")
            cell.attrib.clear()
            # A heading holds for every column below it. An amount must not be counted twice.
            beside = words(cell) if cell.tag == "th" else ""
            for one in [cell, *(_element(cell.tag, beside) for _ in range(width - 1))]:
                if height > 1 and len(filled) < MAX_SPAN:
                    above[len(filled)] = words(one), number + height - 1
                filled.append(one)
        row[:] = filled


def _span(cell: HtmlElement, name: str) -> int:
    found = re.match(r"\s*([0-9]{1,4})", cell.get(name, ""))
    return min(max(int(found[1]), 1), MAX_SPAN) if found else 1
