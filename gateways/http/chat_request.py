"""What a client sends in OpenAI's chat protocol."""

from typing import Literal

from msgspec import Struct

from assistant.core.messages import Json


class ImageUrl(Struct):
    url: str


class File(Struct):
    filename: str | None = None
    file_data: str | None = None


class InputAudio(Struct):
    data: str
    format: str = "wav"


class ContentPart(Struct):
    type: str
    text: str = ""
    image_url: ImageUrl | None = None
    file: File | None = None
    input_audio: InputAudio | None = None


class ChatMessage(Struct):
    role: str
    content: str | list[ContentPart] | None = None

    @property
    def parts(self) -> list[ContentPart]:
        if isinstance(self.content, str):
            return [ContentPart("text", self.content)]
        return self.content or []

    @property
    def attachments(self) -> list[ContentPart]:
        return [part for part in self.parts if part.type != "text"]

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.text).strip()


class JsonSchema(Struct):
    schema: Json = {}


class ResponseFormat(Struct):
    type: Literal["text", "json_object", "json_schema"] = "text"
    json_schema: JsonSchema | None = None

    @property
    def schema(self) -> Json | None:
        if self.type == "text":
            return None
        return self.json_schema.schema if self.json_schema else {"type": "object"}


class ChatRequest(Struct):
    messages: list[ChatMessage]
    model: str = "yabby"
    stream: bool | None = False
    stream_options: Json | None = None
    response_format: ResponseFormat | None = None
