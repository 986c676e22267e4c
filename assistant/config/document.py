"""YAML that an owner wrote, read into typed values. Every fault names its file and line."""

import json
import math
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, TypeVar, Union, cast, get_args, get_origin

import msgspec
import yaml

from assistant.config import forms, slips
from assistant.config.slips import plain_key as plain_key
from assistant.core.errors import ConfigError
from assistant.manifest import Feature

T = TypeVar("T")

MAX_DEPTH = 40
MAX_VALUES = 100_000  # aliases can multiply a small file
MAX_WARNINGS = 100
MAX_SECONDS = 36600 * 86400
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_HINTS = {"\t": " Indent with spaces, not tabs.", "`": " Remove the backticks."}
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)\s*"  # noqa: E501
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # no YAML 1.1 guesses: `22:30` stays text


class Section(msgspec.Struct, kw_only=True):
    """A mapping with known keys. Raise ValueError in `__post_init__` to reject it."""

    strict: ClassVar[bool] = False  # whether an unknown key is an error: true for what guards
    strict_lists: ClassVar[bool] = False  # the same, but only if the key holds more than one value
    # Keys that hold something back. Misspelt, or indented into another section, they are errors.
    guards: ClassVar[tuple[str, ...]] = ()


class FeatureConfig(Section):
    """A feature's top-level keys of config.yaml. `Settings.of` gives their values."""

    def tool_servers(self) -> list[str]:
        """The servers that these keys set up, whose tools a rule names as `mcp__SERVER__TOOL`."""
        return []

    @classmethod
    def extended_by(cls, features: tuple[Feature, ...]) -> type["FeatureConfig"]:
        """This class, or a subclass with the keys that other features add to its sections."""
        return cls


class TypedValue(msgspec.Struct):
    """A value that has a form, with where it was typed."""

    form: forms.Form
    value: str
    where: str  # its dotted key
    place: str  # file, line and key, to begin a message with


class Duration(float):
    """Seconds, written like `45s` or `1h30m`. Any type with a `parse` is read this way."""

    @classmethod
    def parse(cls, text: str) -> "Duration":
        if re.fullmatch(r"\s*[\d.]+\s*M\s*", text):
            raise ValueError(f"{text!r} may be minutes or months; write minutes as m, or days as d")
        text = text.strip().lower()
        if text != "0" and not re.fullmatch(f"(?:{_SPAN})+", text):
            raise ValueError(f"expected a duration such as 45s, 30m or 2h, not {text!r}")
        seconds = sum(float(count) * _UNITS[unit[0]] for count, unit in re.findall(_SPAN, text))
        if seconds > MAX_SECONDS:
            raise ValueError("a duration is at most 100 years")
        return cls(seconds)


def load(text: str, kind: type[T], path: Path | str, **options: Any) -> tuple[T, list[str]]:
    """The value and its warnings. The options are Reader's."""
    reader = Reader(str(path), **options)
    return cast(T, reader.read(reader.compose(text), kind, "")), reader.warnings


def split_front_matter(text: str) -> tuple[str | None, str]:
    """A Markdown file's YAML header, padded so that its line numbers are the file's, and body."""
    found = re.match(r"(?ms)(\s*)---[ \t\xa0]*\n(.*?)^---[ \t\xa0]*$\n?", text)
    if not found:
        return None, text
    return "\n" * (found[1].count("\n") + 1) + plain_spaces(found[2]), text[found.end() :]


def plain_spaces(text: str) -> str:
    """Text copied from a web page has no-break spaces, which YAML would take for part of a key."""
    if "\xa0" not in text:
        return text
    around_key = r"(?m)^[ \xa0-]*+(?:[\w.-]++[ \xa0]*:[ \xa0]*)?|(?<![ \xa0])[ \xa0]++(?=#|$)"
    return re.sub(around_key, lambda found: found[0].replace("\xa0", " "), text)


@cache
def section_fields(kind: type[Section]) -> dict[str, msgspec.structs.FieldInfo]:
    return {plain_key(field.encode_name): field for field in msgspec.structs.fields(kind)}


class Reader:
    def __init__(
        self, name: str, expand: Callable[[str], str] = str, brace: Callable[[str], str] = str
    ) -> None:
        """`expand` fills in each `${NAME}`, after `brace` has turned `$NAME` into one."""
        self.name = name
        self.expand = expand
        self.brace = brace
        self.warnings: list[str] = []
        self.entered: list[TypedValue] = []
        self._count = 0
        self._lines: list[str] = []
        self._within: list[type[Section]] = []  # the sections being read, outermost first
        self._loose: dict[yaml.Node, str] = {}  # lists typed loosely, and the YAML that each means

    def compose(self, text: str) -> yaml.Node:
        text = plain_spaces(text)
        self._lines = re.split("(?<=[\n\x85\u2028\u2029])", text)  # as YAML counts them
        try:
            self._check_size(text)  # first, since deep nesting crashes libyaml
            node = yaml.compose(text, _Loader)
        except yaml.MarkedYAMLError as error:
            raise ConfigError(f"{self.name}:{_explain(error, text)}") from None
        except yaml.YAMLError as error:
            raise ConfigError(f"{self.name}: {str(error).splitlines()[0]}.") from None
        return node if node and not _is_null(node) else cast(yaml.Node, yaml.compose("{}", _Loader))

    def tidied(self) -> str:
        """The text that was read, with each loosely typed list as the YAML list that it means."""
        lines = self._lines.copy()
        for node in sorted(self._loose, key=lambda node: node.start_mark.index, reverse=True):
            start, end = node.start_mark, node.end_mark
            rest = "".join(lines[end.line : end.line + 1])[end.column :]
            line_end = "\n" if node.style in ("|", ">") else ""  # type: ignore[attr-defined]
            line = lines[start.line][: start.column] + self._loose[node] + line_end + rest
            lines[start.line : end.line + 1] = [line]
        return "".join(lines)

    def _check_size(self, text: str) -> None:
        depth = nodes = 0
        for event in yaml.parse(text, _Loader):
            nodes += isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if nodes > 2 * MAX_VALUES:  # keys count too
                raise self.fault(event, "", f"more than the limit of {MAX_VALUES:,} values")
            if depth > MAX_DEPTH:
                raise self.fault(event, "", f"nested deeper than the limit of {MAX_DEPTH}")

    def fault(self, node: Any, where: str, text: str) -> ConfigError:
        place = f"{self.name}:{node.start_mark.line + 1}"
        text = text if len(text) < 1000 else f"{text[:400]}…{text[-400:]}"  # it may quote the value
        return ConfigError(": ".join(filter(None, [place, where[:200], text.rstrip(".") + "."])))

    def _weigh(self, node: yaml.Node, where: str, weight: int) -> None:
        self._count += weight
        if self._count > MAX_VALUES or where.count(".") > MAX_DEPTH:
            limit = f"{MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise self.fault(node, "", f"too large, with its aliases, for the limit of {limit}")

    def read(self, node: yaml.Node, kind: Any, where: str) -> Any:
        self._weigh(node, where, 1 + (len(node.value) + len(where)) // 200)
        try:
            return self._convert(node, kind, where)
        except (ValueError, msgspec.ValidationError) as error:
            raise self.fault(node, where, str(error)) from None

    def _convert(self, node: yaml.Node, kind: Any, where: str) -> Any:
        origin, inner = get_origin(kind), get_args(kind)
        if origin in (Union, UnionType):
            return None if _is_null(node) else self.read(node, _pick(node, inner), where)
        if kind is Any and not isinstance(node, yaml.ScalarNode):
            kind = dict[str, Any] if isinstance(node, yaml.MappingNode) else list[Any]
            return self._convert(node, kind, where)
        if origin is list:
            items = enumerate(self._items(node, inner[0], where), 1)
            return [self.read(item, inner[0], f"{where}.{n}") for n, item in items]
        if origin is dict:
            return self._named(node, inner[0], inner[1], where)
        if _is_section(kind):
            return self._section(node, kind, where)
        if not isinstance(node, yaml.ScalarNode):
            raise ValueError("expected a single value; put it in quotes if it is text")
        if "\0" in node.value:
            raise ValueError("text cannot hold a NUL; for `\\0` itself, use single quotes")
        self._check_comment(node, kind, where)
        form = forms.form_of(kind)
        text = node.value
        if self._within and node.style in (None, ""):
            text = forms.without_curly_quotes(text)
        if not getattr(kind, "verbatim", False):
            text = self._expanded(text, form)
        if form:
            text = form.parse(text)
            place = f"{self.name}:{node.start_mark.line + 1}: {where[:200]}"
            self.entered.append(TypedValue(form, text, where, place))
            return text
        return _guess(text, node) if kind is Any else _scalar(text, kind)

    def _expanded(self, text: str, form: forms.Form | None) -> str:
        try:
            return self.expand(text if form and not form.expands else self.brace(text))
        except ValueError:
            if form is forms.GRANT and text.startswith("Bash("):
                return text  # the command's own variable, as Claude Code saves it
            raise

    def _items(self, node: yaml.Node, kind: Any, where: str) -> list[yaml.Node]:
        """A list's items, also where several were typed as one value."""
        listed = isinstance(node, yaml.SequenceNode)
        nodes: list[yaml.Node] = node.value if listed else [node]
        form = _item_form(kind)
        if form is forms.ARGUMENT and not listed and re.search(r"\s", str(node.value)):
            raise ValueError("write each argument as an item of a list, as in [--port, '80']")
        if not form or not form.split:
            return [] if _is_null(node) else nodes
        items = []
        for item in nodes:
            if not isinstance(item, yaml.ScalarNode):
                items.append(item)
                continue
            self._weigh(item, where, len(item.value) // 200)
            self._check_comment(item, kind, where)
            if listed and item.style in ("'", '"') and form is not forms.GUARD:
                texts = [item.value]  # quotes keep an item whole
            else:
                texts = [] if _is_null(item) else form.split(self._as_typed(item))
            # A saved rule may hold a command or a name that a stranger chose to look like a list.
            if listed and form is forms.GRANT and len(texts) > 1:
                raise self.fault(item, where, "write each rule that allows after a `- ` of its own")
            if texts != [item.value]:
                self._loose[item] = self._as_yaml(texts, node)
            items += [yaml.ScalarNode("", text, item.start_mark, None, '"') for text in texts]
        return items

    def _as_typed(self, node: yaml.ScalarNode) -> str:
        """With the line breaks that YAML turns into spaces."""
        start, end = node.start_mark, node.end_mark
        if node.style not in (None, "", ">") or start.line == end.line:
            return str(node.value)
        lines = self._lines[start.line : end.line + 1]
        if end.line < len(self._lines):
            lines[-1] = lines[-1][: end.column]
        lines[0] = "" if node.style == ">" else lines[0][start.column :]
        return "".join(lines)

    def _as_yaml(self, texts: list[str], holder: yaml.Node) -> str:
        quoted = [json.dumps(text, ensure_ascii=False) for text in texts]
        if not isinstance(holder, yaml.SequenceNode):
            return f"[{', '.join(quoted)}]"
        bullet = "\n" + " " * holder.start_mark.column + "- "
        return (", " if holder.flow_style else bullet).join(quoted)

    def _check_comment(self, node: yaml.Node, kind: Any, where: str) -> None:
        """In `echo issue #12`, YAML takes `#12` for a comment."""
        if not self._within or not isinstance(node, yaml.ScalarNode) or node.style:
            return
        rest = "".join(self._lines[node.end_mark.line : node.end_mark.line + 1])[
            node.end_mark.column :
        ]
        cut = re.match(r"[ \t]+(#[^\s#]\S*)", rest)
        if cut and _is_free_text(kind) and not node.value.endswith("}"):
            advice = "Put the value in quotes, or a space after the # of a comment"
            fault = self.fault(node, where, f"`{cut[1]}` would be dropped as a comment. {advice}")
            section = self._within[-1]
            self._report(fault, section.strict or (len(self._within) > 1 and bool(section.guards)))

    def _report(self, fault: ConfigError, is_error: bool) -> None:
        if is_error or len(self.warnings) >= MAX_WARNINGS:
            raise fault
        self.warnings.append(str(fault))

    def _named(self, node: yaml.Node, key_kind: Any, kind: Any, where: str) -> dict[str, Any]:
        """A mapping whose keys the owner chose. A guard that is indented too far looks like one."""
        around = {guard for section in self._within for guard in section.guards}
        values = {}
        for key, value in self._pairs(node, where):
            if key.value in around and not _is_section(kind):
                raise self.fault(key, where, f"`{key.value}` is indented too far to take effect")
            name = self.read(key, key_kind, where) if forms.form_of(key_kind) else key.value
            if name in values:
                raise self.fault(key, where, f"`{name}` is given twice")
            values[name] = self.read(value, kind, f"{where}.{name}")
        return values

    def _pairs(self, node: yaml.Node, where: str) -> list[tuple[yaml.Node, yaml.Node]]:
        if _is_null(node):
            return []
        if not isinstance(node, yaml.MappingNode):
            raise ValueError("expected lines of `key: value`")
        pairs: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged = pairs.copy()
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.fault(key, where, "expected a plain key")
            if key.value in pairs:
                raise self.fault(key, where, f"`{key.value}` is given twice")
            if key.value == "<<" and value.start_mark.index != node.start_mark.index:
                self._weigh(value, where, len(value.value))
                merged |= {k.value: (k, v) for k, v in self._pairs(value, f"{where}.<<")}
            else:
                pairs[key.value] = key, value
        return list((merged | pairs).values())

    def _section(self, node: yaml.Node, kind: type[Section], where: str) -> Section:
        fields, values = section_fields(kind), {}
        self._within.append(kind)
        for key, value in self._pairs(node, where):
            if not (field := fields.get(plain_key(key.value))):
                self._unknown(key, value, kind, where)
            elif field.name in values:
                raise self.fault(key, where, f"`{key.value}` is given twice")
            elif _is_null(value) and field.type is bool and field.name in kind.guards:
                raise self.fault(key, where, f"`{key.value}` needs true or false")
            elif _is_null(value):
                self._check_comment(value, field.type, f"{where}.{key.value}".strip("."))
            else:
                values[field.name] = self.read(value, field.type, f"{where}.{key.value}".strip("."))
        self._within.pop()
        for field in fields.values():
            if field.required and field.name not in values:
                raise ValueError(f"`{field.encode_name}` is missing")
        return kind(**values)

    def _unknown(self, key: yaml.Node, value: yaml.Node, kind: type[Section], where: str) -> None:
        from difflib import get_close_matches

        names = kind.__struct_encode_fields__
        [nearest] = get_close_matches(key.value[:100], names, 1, 0)
        text = f"unknown key `{key.value}`; the nearest is `{nearest}`"
        guards = slips.guard_keys(self._within[0])
        if home := slips.section_with(key.value, self._within[0]):
            text = f"`{key.value}` belongs under `{home}`, so check its indentation"
        elif plain_key(key.value) in guards:
            text += ". If it belongs to another section, check its indentation"
        strict = kind.strict or (kind.strict_lists and not isinstance(value, yaml.ScalarNode))
        near_guard = get_close_matches(key.value[:100].lower(), kind.guards, 1, 0.75)
        is_error = strict or bool(near_guard) or slips.holds_guard(key, value, guards)
        self._report(self.fault(key, where, text), is_error)


def _explain(error: yaml.MarkedYAMLError, text: str) -> str:
    """A syntax error as `LINE: cause`."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    begun = error.context_mark.line + 1 if error.context_mark else line
    context = f" ({error.context} that starts on line {begun})" if begun != line else ""
    first = "".join(text.split("\n")[line - 1 : line]).lstrip(" ")[:1]
    return f"{line}: {error.problem}{context}.{_HINTS.get(first, '')}"


def _is_null(node: yaml.Node) -> bool:
    plain = isinstance(node, yaml.ScalarNode) and not node.style
    return plain and node.value.lower() in ("", "~", "null")


def _is_section(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Section)


def _item_form(kind: Any) -> forms.Form | None:
    """Choices and values that parse themselves, such as a model's name, hold no spaces."""
    is_word = get_origin(kind) is Literal or hasattr(kind, "parse")
    return forms.WORD if is_word else forms.form_of(kind)


def _is_free_text(kind: Any) -> bool:
    """Whether a value of that type could go on with ` #` and still be valid."""
    if form := forms.form_of(kind):
        return form not in (forms.WORD, forms.GRANT, forms.GUARD)
    if get_origin(kind) in (Union, UnionType):
        return any(map(_is_free_text, get_args(kind)))
    return kind in (str, Any) or getattr(kind, "verbatim", False)


def _pick(node: yaml.Node, options: tuple[Any, ...]) -> Any:
    """Of a union's types, the first that has the node's shape."""

    def shape(kind: Any) -> type[yaml.Node]:
        if get_origin(kind) is dict or _is_section(kind):
            return yaml.MappingNode
        return yaml.SequenceNode if get_origin(kind) is list else yaml.ScalarNode

    kinds = [kind for kind in options if kind is not NoneType]
    return next((kind for kind in kinds if isinstance(node, shape(kind))), kinds[0])


def _scalar(text: str, kind: Any) -> Any:
    if hasattr(kind, "parse"):
        return kind.parse(text)
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise ValueError(f"expected true or false, not {text!r}")
        return _BOOLEANS[text.lower()]
    if get_origin(kind) is Literal:
        choices = {plain_key(choice): choice for choice in get_args(kind)}
        if plain_key(text) not in choices:
            raise ValueError(f"expected one of {', '.join(choices.values())}, not {text!r}")
        return choices[plain_key(text)]
    amount = re.fullmatch(r"\$\s*([\d.]+)", text) if float in get_args(kind) else None
    try:
        value = msgspec.convert(amount[1] if amount else text, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(str(error).replace("got `str`", f"not {text!r}")) from None
    if isinstance(value, float) and math.isnan(value):  # no amount would ever be over it
        raise ValueError(f"expected a number, not {text!r}")
    return value


def _guess(text: str, node: yaml.ScalarNode) -> Any:
    """Where no type is declared, a bare scalar means what it would in JSON."""
    if node.style:
        return text
    if _is_null(node):
        return None
    try:
        return msgspec.json.decode(text.lower(), type=bool | int | float)
    except msgspec.DecodeError:
        return text
