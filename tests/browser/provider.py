"""A small OIDC provider on loopback. Its sign-in page has a link for each account."""

import json
import secrets
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


class Provider(BaseHTTPRequestHandler):
    def do_GET(self):
        url, issuer = urlsplit(self.path), self.server.issuer
        if url.path == "/.well-known/openid-configuration":
            places = {"authorization_endpoint": "authorize", "token_endpoint": "token", "jwks_uri": "keys"}
            self.reply({"issuer": issuer} | {name: f"{issuer}/{path}" for name, path in places.items()})
        elif url.path == "/keys":
            self.reply({"keys": [self.server.key.as_dict(private=False)]})
        elif url.path == "/authorize":
            asked = dict(parse_qsl(url.query))
            self.reply("".join(self.link(account, asked) for account in self.server.accounts))
        else:
            self.send_error(404)

    def link(self, account, asked):
        code, now = secrets.token_hex(), int(time.time())
        claims = {"iss": self.server.issuer, "aud": asked["client_id"], "nonce": asked["nonce"]}
        self.server.grants[code] = account | claims | {"iat": now, "exp": now + 600}
        answer = urlencode({"code": code, "state": asked["state"]})
        return f'<p><a href="{asked["redirect_uri"]}?{answer}">{account["sub"]}</a></p>'

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        header = {"alg": "RS256", "kid": self.server.key.kid}
        token = jwt.encode(header, self.server.grants.pop(form["code"]), self.server.key)
        self.reply({"access_token": secrets.token_hex(), "token_type": "Bearer", "id_token": token})

    def reply(self, content):
        is_page = isinstance(content, str)
        self.send_response(200)
        self.send_header("Content-Type", "text/html" if is_page else "application/json")
        self.end_headers()
        self.wfile.write((content if is_page else json.dumps(content)).encode())


@contextmanager
def providing(accounts):
    """Gives the provider's port."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.issuer, server.accounts, server.grants = f"http://127.0.0.1:{server.server_port}", accounts, {}
        server.key = RSAKey.generate_key(2048, auto_kid=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port
        server.shutdown()
