"""A command line as the simple commands that it would run and the files that it would redirect.

Only syntax whose meaning is certain is accepted. Anything else sets `doubt`, which asks.
"""

from __future__ import annotations

import re
import shlex
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

from msgspec import Struct

from assistant.permissions.shell import programs

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

MAX_CHARS = 10_000
MAX_DEPTH = 60
_AFTER_BRACE = re.compile(rb"(\{[\d.]*)([\x80-\xff]+)")

_STRUCTURE = {
    *("program", "list", "pipeline", "subshell", "compound_statement", "negated_command"),
    *("if_statement", "elif_clause", "else_clause", "while_statement", "do_group"),
    *("variable_assignments", "herestring_redirect", "process_substitution", "for_statement"),
}
_PUNCTUATION = {
    *("&&", "||", "|", "|&", ";", "&", "(", ")", "{", "}", "!", "$(", "`", "<(", ">(", "<<<"),
    *("if", "then", "elif", "else", "fi", "while", "until", "for", "in", "do", "done"),
}
_WORDS = {
    *("word", "number", "string", "raw_string", "concatenation", "ansi_c_string", "=="),
    *("simple_expansion", "expansion", "command_substitution", "process_substitution", "$"),
    *("brace_expression", "arithmetic_expansion"),
}
_KEYWORDS = {*_PUNCTUATION, "coproc", "function", "select", "case", "esac", "[[", "]]"}
_NEED_SPACE = {*_WORDS, *filter(str.isalpha, _PUNCTUATION), "variable_assignment", "!", "{"}
_GAP = re.compile(rb"(?:[ \t]|(?<=[ \t])\\\n|\\\n(?=[ \t]))+")
_LINES = re.compile(rb"(?:[ \t\n]|\\\n(?=[ \t])|(?<=[ \t])\\\n)*")
_BARE = re.compile(r"(?:\\[^\n]|[^\\ \t\n`$'\"<>()|&;]|\$\Z)+")
_QUOTED = re.compile(r"(?:\\.|[^\\`$\"]|\$(?=[ \n/.,:;)|']|\Z))*", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:\w+|[?$#@*!-]|\{\w+(?:(?::?-|##?|%%?)[\w./*-]*)?\})", re.ASCII)
_NUMBERS = re.compile(r"\$\(\([\d +*/%()-]+\)\)|\{\d+\.\.\d+\}")
_OPERAND = r"""(?:[\w./~]+|"(?:[\w ./~]|\$\w)*")"""
_TEST = re.compile(rf"\[ (?:! )?(?:-[a-uw-z]|{_OPERAND} (?:!?=|-(?:eq|ne|[lg][te]))) {_OPERAND} \]")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_DEVICES = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin")


class Word(Struct, frozen=True):
    text: str  # with the quotes taken off, if it is literal
    literal: bool = True  # False if the shell will expand it

    def __str__(self) -> str:
        plain = not self.literal or re.fullmatch(r"[\w@%+=:,./~{}^-]+", self.text)
        return self.text if plain else shlex.quote(self.text)


class Part(Struct, frozen=True):
    """One simple command."""

    words: tuple[Word, ...]
    start: int = 0  # where the program is, after any assignments or `ssh HOST`
    remote: bool = False

    @property
    def texts(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def own(self) -> list[str]:
        """The program and its arguments."""
        return self.texts[self.start :] or [""]

    @property
    def literal(self) -> bool:
        return all(word.literal for word in self.words)

    def __str__(self) -> str:
        return " ".join(map(str, self.words))


class Script(Struct):
    parts: list[Part] = []
    reads: list[Word] = []
    writes: list[Word] = []
    doubt: str = ""  # why there may be more to it

    @property
    def changes_nothing(self) -> bool:
        """Whether it certainly only looks at things."""
        if self.doubt or self.writes:
            return False
        return all(not part.start and part.own[0] in programs.INSPECTORS for part in self.parts)


@cache
def _parser() -> Parser:
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


@lru_cache(maxsize=256)
def parse(command: str) -> Script:
    script = Script()
    _Reader(script, command, (), 0).read()
    return script


class _Reader:
    def __init__(self, script: Script, command: str, host: tuple[Word, ...], depth: int) -> None:
        self.script = script
        self.host = host
        self.depth = depth
        self.source = command.encode(errors="replace")

    def doubt(self, why: str) -> None:
        self.script.doubt = self.script.doubt or why

    def read(self) -> None:
        if len(self.source) > MAX_CHARS:
            return self.doubt("it is very long")
        if re.search(rb"[\x00-\x08\x0b-\x1f]|\xef\xbb\xbf", self.source):
            self.doubt("it holds control characters")
        # The grammar's C code hands what follows `{` to isdigit(), which crashes on a large code
        # point. It gets a stand-in of the same length; words are read from the source.
        tame = _AFTER_BRACE.sub(lambda found: found[1] + b"%" * len(found[2]), self.source)
        root = _parser().parse(tame).root_node
        if root.has_error:
            self.doubt("its syntax is unclear")
        return self.statement(root)

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def spaced(self, nodes: list[Node], gap: re.Pattern[bytes]) -> None:
        """The parser skips some things that the shell does not, so look at what it skipped."""
        for left, right in pairwise(nodes):
            between = self.source[left.end_byte : right.start_byte]
            is_word = left.type in _NEED_SPACE
            may_touch = right.type.endswith("redirect") or right.type == ";" or not is_word
            if not (gap.fullmatch(between) if between else may_touch):
                self.doubt("its spacing is unclear")

    def statement(self, node: Node, more: tuple[Word, ...] = ()) -> None:
        """`more` are arguments that stood after a redirection."""
        self.depth += 1
        kind = node.type
        if self.depth > MAX_DEPTH:
            self.doubt("it is nested too deeply")
        elif kind == "command":
            self.command(node, more)
        elif more:
            self.doubt("words follow a redirection")
            self.statement(node)
        elif kind == "redirected_statement":
            self.spaced(node.children, _GAP)
            body = node.child_by_field_name("body")
            rest = [w for child in node.children if child != body for w in self.redirect(child)]
            if body:
                self.statement(body, tuple(rest))
            elif rest:
                self.simple(rest)
        elif kind == "variable_assignment":
            self.simple([self.assignment(node)])
        elif kind == "variable_name":  # of a `for`
            self.simple([Word(f"{self.text(node)}=", False)])
        elif kind in ("declaration_command", "unset_command"):
            words = [
                self.assignment(c) if c.type == "variable_assignment" else Word(self.text(c))
                for c in node.children
            ]
            if not all(re.fullmatch(r"\w+(=.*)?", word.text) for word in words):
                self.doubt(f"it uses {words[0]} with options")
            self.script.parts.append(Part((*self.host, *words), len(self.host), bool(self.host)))
        elif kind == "comment":
            if self.source[node.start_byte - 1 : node.start_byte] not in b" \t\n;":
                self.doubt("a # may not start a comment")
        elif kind in _STRUCTURE:
            self.children(node)
        elif kind in _WORDS and node.parent and node.parent.type == "for_statement":
            self.word(node)
        elif kind not in _PUNCTUATION and not _TEST.fullmatch(self.text(node)):
            self.doubt(f"it uses shell syntax that is not judged ({kind.replace('_', ' ')})")
            for child in node.named_children:  # deny rules still see what is inside
                self.statement(child)
        self.depth -= 1

    def children(self, node: Node) -> None:
        self.spaced(node.children, _LINES)
        for child in node.children:
            self.statement(child)

    def command(self, node: Node, more: tuple[Word, ...]) -> None:
        # The parser breaks a word such as 'it'\''s' in two; what touches belongs together.
        groups: list[list[Node]] = []
        for child in node.children:
            own = child.children[0] if child.type == "command_name" and child.children else child
            last = groups[-1][-1] if groups else None
            if last and last.end_byte == own.start_byte and {last.type, own.type} <= _WORDS:
                groups[-1].append(own)
            else:
                self.spaced([last, own] if last else [], _GAP)
                groups.append([own])
        words: list[Word] = []
        named = False
        for group in groups:
            if group[0].type == "variable_assignment":
                words.append(self.assignment(group[0]))
            elif group[0].type.endswith("redirect"):
                words += self.redirect(group[0])
            else:
                words.append(word := self.word(*group))
                if not named and ("=" in word.text or word.text in _KEYWORDS):
                    self.doubt("its program is unclear")
                named = True
        self.simple([*words, *more])

    def assignment(self, node: Node) -> Word:
        value = node.child_by_field_name("value")
        name = self.text(node.children[0])
        word = self.word(value) if value else Word("")
        if self.text(node) != f"{name}={self.text(value) if value else ''}" or "[" in name:
            self.doubt("it has an unusual assignment")
        return Word(f"{name}={word.text}", word.literal)

    def simple(self, words: list[Word]) -> None:
        """Note a command, without the wrappers and variables that change nothing."""
        settings = []
        while words and _ASSIGNMENT.match(words[0].text):
            if not programs.is_harmless_variable(words[0].text.partition("=")[0], len(words) == 1):
                settings.append(words[0])
            words = words[1:]
        while skip := programs.wrapper_length([w.text if w.literal else "" for w in words]):
            words = words[skip:]
        if words and not words[0].literal:
            self.doubt("its program is only known when it runs")
        texts = [word.text for word in words]
        if not settings and (inner := programs.inner_command(texts)):
            at, host = inner
            if all(word.literal for word in words):
                prefix = (*self.host, *words[:host])
                return _Reader(self.script, " ".join(texts[at:]), prefix, self.depth + 5).read()
            self.doubt(f"what {texts[0]} is given is only known when it runs")
        if texts[:1] == ["ssh"] and not programs.inner_command(texts):
            self.doubt("what ssh would run is unclear")
        if settings or words:
            whole = (*self.host, *settings, *words)
            start = len(self.host) + len(settings)
            self.script.parts.append(Part(whole, start, bool(self.host)))
        return None

    def redirect(self, node: Node) -> list[Word]:
        """Notes its file. Gives the arguments that the parser took to be part of it."""
        if node.type == "heredoc_redirect":
            return self.here_document(node)
        self.spaced(node.children, _GAP)
        operator = next((c.type for c in node.children if not c.is_named), "")
        words = [self.word(c) for c in node.named_children if c.type != "file_descriptor"]
        if operator in ("<<<", ">&-", "<&-"):
            return words[1:] if operator == "<<<" else words
        if operator not in ("<", ">", ">>", ">|", "&>", "&>>", ">&", "<&") or not words:
            self.doubt("it has an unusual redirection")
            return []
        target, *more = words
        if more and operator.startswith("&"):  # another shell would run them as a command
            self.doubt("words follow a redirection")
        if operator.endswith("&") and not re.fullmatch(r"\d+|-", target.text):
            self.doubt("it has an unusual redirection")  # bash expands such a word twice
        elif operator.endswith("&") or (target.literal and target.text in _DEVICES):
            pass
        elif self.host:
            words = [*self.host, Word(operator, False), target]
            self.script.parts.append(Part(tuple(words), len(self.host), True))
        elif not target.literal or target.text.startswith("/dev/"):
            self.doubt(f"it redirects to {target}")
        else:
            (self.script.reads if operator == "<" else self.script.writes).append(target)
        return more

    def here_document(self, node: Node) -> list[Word]:
        found = re.fullmatch(r"<<-? *(['\"]?)(\w+)\1(?:[ |>][^\n]*)?\n(.*)", self.text(node), re.S)
        *lines, last = found[3].split("\n") if found else [""]
        ends = self.source[node.end_byte : node.end_byte + 1] in b"\n"
        if not found or not ends or last != found[2] or last in map(str.strip, lines):
            self.doubt("the end of its here-document is unclear")
        elif not found[1] and re.search(r"[`\\]|\$[({[]", found[3]):
            self.doubt("its here-document may run commands")
        more = []
        for child in node.children:
            if child.type.endswith("redirect"):
                more += self.redirect(child)
            elif child.type in _WORDS:
                more.append(self.word(child))
            elif not child.type.startswith(("heredoc", "<<")):
                self.statement(child)
        return more

    def word(self, *nodes: Node) -> Word:
        text = "".join(map(self.text, nodes))
        pieces = [p for n in nodes for p in (n.children if n.type == "concatenation" else [n])]
        values = [self.piece(piece) for piece in pieces]
        bare = "".join(self.text(p) if p.type in ("word", "number") else "q" for p in pieces)
        if "".join(map(self.text, pieces)) != text or "$" in map(self.text, pieces[:-1]):
            self.doubt("its quoting is unclear")
        if None in values or re.search(r"[*?[$]|\{.*(,|\.\.).*\}", re.sub(r"\\.|\$\Z", "", bare)):
            return Word(text, False)
        return Word("".join(value or "" for value in values))

    def piece(self, node: Node) -> str | None:
        """Its value, or None if the shell will expand it."""
        kind = node.type
        text = self.text(node)
        if kind in ("word", "number", "==", "$") and _BARE.fullmatch(text) and not node.children:
            return re.sub(r"\\(.)", r"\1", text)
        if kind == "raw_string":
            return text[1:-1]
        if kind == "string" and text.startswith('"'):
            return self.string(node)
        if kind in ("command_substitution", "process_substitution"):
            if re.search(r"#|<<|\bcase\b|^\$\(\(", text) or re.match(r"`.*[\\`].", text, re.S):
                self.doubt("the end of a substitution is unclear")
            self.children(node)
        elif kind == "ansi_c_string" and "\\'" not in text:
            pass
        elif not (_VARIABLE.fullmatch(text) or _NUMBERS.fullmatch(text)):
            self.doubt(f"it uses an expansion that is not judged ({text[:30]})")
            for child in node.named_children:
                self.statement(child)
        return None

    def string(self, node: Node) -> str | None:
        expansions = [child for child in node.named_children if child.type != "string_content"]
        position = node.start_byte + 1
        between = []
        for child in expansions:
            # The parser counts the spaces before an expansion as part of it.
            start = child.end_byte - len(self.text(child).lstrip().encode())
            between.append(self.source[position:start])
            position = child.end_byte
            if not _VARIABLE.fullmatch(self.text(child).lstrip()):
                self.piece(child)
        between.append(self.source[position : node.end_byte - 1])
        texts = [text.decode(errors="replace") for text in between]
        if not all(map(_QUOTED.fullmatch, texts)) or any(t.endswith("$") for t in texts[:-1]):
            self.doubt("its quoting is unclear")
        return None if expansions else re.sub(r'\\([$`"\\])|\\\n', r"\1", texts[0])
