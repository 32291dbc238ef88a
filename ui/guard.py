"""Who may reach the server, and what the browser may load. Every request passes through here."""

import os
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

from ui import sign_in
from ui.addresses import is_loopback

_POLICY = (
    "default-src 'self' data: blob:; script-src 'self' 'unsafe-inline' 'wasm-unsafe-eval' blob:; "
    "style-src 'self' 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'"
)
MOST_VISITORS = 50


def is_demo() -> bool:
    return os.environ.get("CRC_DEMO") == "1"


class Guard:
    """Refuses strangers and other sites' pages, and lets the browser load nothing from elsewhere."""

    installed = False

    def __init__(self, app: ASGIApp) -> None:
        self.app, self.visitors = app, 0
        # Read once: a secrets file that goes missing later must lock people out, not let them in.
        self.signs_in = sign_in.is_set_up()
        Guard.installed = True

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        is_socket = scope["type"] == "websocket"

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._protect(message, scope["path"])
            await send(message)

        if refusal := self._refusal(HTTPConnection(scope)):
            return await (WebSocketClose(1008) if is_socket else refusal)(scope, receive, send_guarded)
        self.visitors += is_socket
        try:
            await self.app(scope, receive, send_guarded)
        finally:
            self.visitors -= is_socket

    def _refusal(self, connection: HTTPConnection) -> Response | None:
        scope = connection.scope
        if not self._is_addressed_to_us(connection):
            return PlainTextResponse("Refused.", 403)
        if is_demo() and scope.get("method", "GET") not in ("GET", "HEAD"):
            return PlainTextResponse("The demonstration takes no files.", 403)
        is_arrival = scope["type"] == "websocket" or scope["path"] == "/"
        if is_demo() and is_arrival and self.visitors >= MOST_VISITORS:
            return PlainTextResponse("The demonstration is full. Please try again in a few minutes.", 503)
        return sign_in.challenge(connection) if self.signs_in else None

    def _is_addressed_to_us(self, connection: HTTPConnection) -> bool:
        host, origin = connection.headers.get("host", ""), connection.headers.get("origin")
        try:
            # Streamlit's own check of a foreign Origin would look up this machine's public address.
            if origin is not None and urlsplit(origin).netloc != host:
                return False
            name = urlsplit(f"//{host}").hostname
        except ValueError:
            return False
        if self.signs_in:
            return name == sign_in.address().hostname or connection.scope["path"] == "/_stcore/health"
        return is_demo() or (is_loopback(name) and is_loopback(connection.scope["server"][0]))

    def _protect(self, response: Message, path: str) -> None:
        if self.signs_in and sign_in.address().scheme == "https":
            response["headers"] = [
                (name, value + b"; Secure" if name == b"set-cookie" else value)
                for name, value in response["headers"]
            ]
        headers = MutableHeaders(scope=response)
        headers["Content-Security-Policy"] = _POLICY
        headers["Referrer-Policy"] = "same-origin"
        if "/media/" in path or response["status"] >= 400:
            headers["Cache-Control"] = "no-store"
