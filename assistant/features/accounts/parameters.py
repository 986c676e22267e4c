"""Types of tool parameters that take more than their schema says, to keep every request short."""

from typing import Annotated

from assistant.core.messages import Json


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
