"""Streamlit's OIDC login, with a list of allowed users. Nobody else gets a page, a session or a file."""

import html
import json
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any
from urllib.parse import SplitResult, urlsplit

import streamlit as st
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, RedirectResponse, Response
from streamlit.auth_util import get_cookie_with_chunks
from streamlit.user_info import generate_login_redirect_url
from streamlit.web.server.starlette.starlette_app_utils import decode_signed_value
from streamlit.web.server.starlette.starlette_server_config import USER_COOKIE_NAME

from ui.addresses import is_loopback

_KEYS = (
    "redirect_uri",
    "cookie_secret",
    "client_id",
    "client_secret",
    "server_metadata_url",
    "allowed_users",
)
_SHORTEST_SECRET = 32
_OPEN_PATHS = ("/auth/login", "/auth/logout", "/oauth2callback", "/_stcore/health")
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>CRC Risk</title>
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<body style="font: 1.05rem/1.5 system-ui, sans-serif; max-width: 30rem; margin: 18vh auto; padding: 1rem">
<h1>CRC Risk</h1><p>{text}</p><a href="{link}" style="display: inline-block; padding: 0.5rem 1.2rem;
border-radius: 6px; background: #0c7480; color: white; text-decoration: none">{action}</a></html>"""


def is_set_up() -> bool:
    return st.secrets.load_if_toml_exists() and "auth" in st.secrets


def address() -> SplitResult:
    """Where people's browsers find the dashboard."""
    return urlsplit(st.secrets["auth"]["redirect_uri"].replace("{port}", str(st.get_option("server.port"))))


def fault() -> str | None:
    """Why the settings would not keep strangers out, or would let nobody in."""
    auth = st.secrets["auth"]
    if missing := [key for key in _KEYS if not auth.get(key)]:
        return f"[auth] in secrets.toml lacks {', '.join(missing)}."
    users = auth["allowed_users"]
    if not isinstance(users, list) or not all(isinstance(user, str) and "@" in user for user in users):
        return 'allowed_users must be a list of email addresses, such as ["name@hospital.example"].'
    if len(str(auth["cookie_secret"])) < _SHORTEST_SECRET:
        return f"cookie_secret must have at least {_SHORTEST_SECRET} random characters."
    if address().path != "/oauth2callback" or st.get_option("server.baseUrlPath"):
        return "redirect_uri must be the dashboard's own host name followed by /oauth2callback."
    for key in ("redirect_uri", "server_metadata_url"):
        url = urlsplit(auth[key])
        if url.scheme != "https" and not is_loopback(url.hostname):
            return (
                f"{key} must start with https://, or others on the network could read or alter the traffic."
            )
    if not (find_spec("authlib") and find_spec("httpx")):
        return 'Sign-in needs two more libraries. In the checkout, run: pip install ".[sign-in]"'
    return None


def is_allowed(claims: Mapping[str, Any]) -> bool:
    email = claims.get("email")
    # Only ASCII letters are folded: Unicode's rules would match other people's look-alike addresses.
    allowed = {user.strip().encode().lower() for user in st.secrets["auth"].get("allowed_users", ())}
    unverified = str(claims.get("email_verified")).lower() == "false"
    return isinstance(email, str) and email.encode().lower() in allowed and not unverified


def challenge(connection: HTTPConnection) -> Response | None:
    """The answer to someone who may not pass."""
    claims, path = _claims(connection.cookies), connection.scope["path"]
    if path in _OPEN_PATHS or is_allowed(claims):
        return None
    if path == "/sign-in":
        return RedirectResponse(generate_login_redirect_url("default"))
    if claims:
        who = html.escape(str(claims.get("email", "This account")))
        text = f"{who} is not among the verified, allowed users. Ask whoever runs this server."
        return HTMLResponse(_PAGE.format(text=text, link="/auth/logout", action="Sign out"), 403)
    text = "This server handles patient data. Sign in with your organisation's account."
    return HTMLResponse(_PAGE.format(text=text, link="/sign-in", action="Sign in"), 401)


def _claims(cookies: Mapping[str, str]) -> dict[str, Any]:
    """What the provider said of the user, from the cookie that Streamlit signed."""

    def signed(name: str) -> bytes | None:
        secret = st.secrets["auth"]["cookie_secret"]
        return decode_signed_value(secret, name, cookies[name]) if name in cookies else None

    return json.loads(get_cookie_with_chunks(signed, USER_COOKIE_NAME) or "{}")
