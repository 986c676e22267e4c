"""How mail and calendar tools take arguments. Some take more than their short schema says."""

from functools import partial
from typing import Annotated

from assistant.core.messages import Json
from assistant.core.tools import tool

# A guessed argument that was ignored would list the wrong day, or change the wrong occurrence.
account_tool = partial(tool, listed=False, strict=True)


class _ShownAsText:
    def __get_pydantic_json_schema__(self, *_: object) -> Json:
        return {"type": "string"}


class NotShown:
    """Marks a parameter that models often guess, though another one says the same."""

    def __get_pydantic_json_schema__(self, *_: object) -> Json:
        from pydantic_core import PydanticOmit

        raise PydanticOmit


Recipients = Annotated[str | list[str], _ShownAsText()]  # models also send a list


def joined(recipients: Recipients) -> str:
    return recipients if isinstance(recipients, str) else ", ".join(recipients)
