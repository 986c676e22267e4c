"""Reasoning that a server leaves in the text, and how to tell it from the answer."""

import re

from assistant.core.events import TextDelta, ThinkingDelta
from assistant.providers.endpoint import Emit

# An opening mark counts only at the very start of a reply.
MARKS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",  # Gemini and Gemma, on Google's chat endpoint
    "<reasoning>": "</reasoning>",  # gpt-oss on Bedrock
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",  # MiniMax
    "[THINK]": "[/THINK]",  # Magistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|end|>",  # gpt-oss
}
# What gpt-oss writes between its reasoning and its answer.
_ANSWER_HEADER = "<|start|>assistant<|channel|>final<|message|>"
# Many chat templates write the opening mark themselves, so the reply has only the closing one.
_LONE_CLOSE = re.compile(r"</(?:seed:|mm:)?think>|◁/think▷|\[/THINK\]")
_IN_A_SENTENCE = re.compile(r"[\w,] \S+(?: [a-z]|[.,;:])|[\"'“‘]\S+[\"'”’]")


class Splitter:
    """Sorts a reply's text into reasoning and answer, though chunks may cut a mark in two.

    `lone_close` is the mark that ended this model's reasoning before, with none to open it. Text
    is then shown as reasoning until that mark comes.
    """

    def __init__(self, emit: Emit, lone_close: str | None = None) -> None:
        self.emit = emit
        self.lone_close = lone_close
        self._thought: list[str] = []
        self._answer: list[str] = []
        self._held = ""  # text that may turn out to be part of a mark
        self._started = False
        self._close: str | None = None  # the mark that is awaited
        self._guessing = False  # whether it is awaited with no opening mark

    def think(self, text: str) -> None:
        if text:
            self._thought.append(text)
            self.emit(ThinkingDelta(text))

    def write(self, text: str) -> None:
        text = self._held + text
        self._held = ""
        if not self._started:
            start = text.lstrip()
            if any(mark.startswith(start) for mark in MARKS):
                self._held = text
                return
            self._started = True
            if opening := next((mark for mark in MARKS if start.startswith(mark)), None):
                self._close = MARKS[opening]
                text = start.removeprefix(opening)
            elif self.lone_close and not self._thought:
                self._close = self.lone_close
                self._guessing = True
        if self._close:
            thought, closed, text = text.partition(self._close)
            if closed:
                self._close = None
            else:
                self._held = thought[-len(self._close) :]
                thought = thought[: -len(self._close)]
            self.think(thought)
        self._say(text)

    def _say(self, text: str) -> None:
        if not self._answer:
            if _ANSWER_HEADER.startswith(text):
                self._held += text
                return
            text = text.removeprefix(_ANSWER_HEADER).lstrip("\n")
        if text:
            self._answer.append(text)
            self.emit(TextDelta(text))

    def finish(self) -> tuple[str, str]:
        """The reasoning and the answer."""
        thought = "".join(self._thought)
        if self._close and self._guessing:  # this time the model answered at once
            self.lone_close = None
            return "", thought + self._held
        if self._close:
            return thought + self._held, ""
        answer = "".join(self._answer) + self._held
        for mark in _LONE_CLOSE.finditer(answer):
            if not _is_mentioned(answer, mark):
                self.lone_close = mark[0]
                return thought + answer[: mark.start()], answer[mark.end() :].lstrip()
        return thought, answer


def ends_in_code(markdown: str) -> bool:
    last_line = markdown.rpartition("\n")[2].replace("```", "")
    return bool(markdown.count("```") % 2 or last_line.count("`") % 2)


def _is_mentioned(text: str, mark: re.Match[str]) -> bool:
    """An answer may speak of the mark: in code, in a sentence, or beside its opening one."""
    before = text[: mark.start()]
    if ends_in_code(before) or mark[0].replace("/", "") in before:
        return True
    around = text[max(0, mark.start() - 2) : mark.end() + 2]
    return bool(_IN_A_SENTENCE.search(around))
