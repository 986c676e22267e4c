"""OpenAI's chat protocol, so that existing front ends can history to Yabby."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from gateways.http import wire
from gateways.http.chat_request import ChatRequest
from gateways.http.chat_stream import ChatStream
from gateways.http.exchange import Exchange

MODEL = {"id": "yabby", "object": "model", "created": 0, "owned_by": "yabby"}


async def completions(request: Request) -> Response:
    exchange = Exchange(request, await wire.body_of(request, ChatRequest))
    if exchange.body.stream:
        return await ChatStream(exchange).start()
    await exchange.submit()
    answer, more = await exchange.finish()
    exchange.remember(answer)
    message = {"role": "assistant", "content": answer}
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return wire.json(exchange.envelope("chat.completion", [choice], **more))


async def models(request: Request) -> Response:
    return wire.json(MODEL if request.path_params else {"object": "list", "data": [MODEL]})


ROUTES = [
    Route("/v1/chat/completions", completions, methods=["POST"]),
    Route("/v1/models", models),
    Route("/v1/models/{model}", models),
]
