"""What a client sends in OpenAI's chat protocol."""

import base64
import io
from typing import Literal

from msgspec import Struct
from starlette.exceptions import HTTPException

from assistant.context.media import load_image
from assistant.core.errors import ToolError
from assistant.core.messages import Image, Json


class ImageUrl(Struct):
    url: str


class ContentPart(Struct):
    type: str
    text: str = ""
    image_url: ImageUrl | None = None


class ChatMessage(Struct):
    role: str
    content: str | list[ContentPart] | None = None

    @property
    def parts(self) -> list[ContentPart]:
        if isinstance(self.content, str):
            return [ContentPart("text", self.content)]
        return self.content or []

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


def read_image(part: ContentPart) -> Image:
    if not (part.image_url and part.image_url.url.startswith("data:")):
        given = "a link to one" if part.image_url else part.type
        raise HTTPException(400, f"A part is text or a picture as a data: URL, not {given}.")
    try:
        return load_image(io.BytesIO(base64.b64decode(part.image_url.url.partition(",")[2])))
    except (ToolError, ValueError) as error:
        raise HTTPException(400, str(error)) from None
