"""Where a server is and the key to it, and keeping that key out of everything we write."""

import base64
import ipaddress
import logging
import os
import re
import urllib.request
from contextlib import suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from ....core.errors import InputError

OPENAI = "https://api.openai.com/v1"
_OPENAI_HOST = re.compile(r"https://(\w+\.)?api\.openai\.com(/|$)")
_KEY_VARIABLE = "OPENAI_API_KEY"
_HIDDEN = "[key]"
_PUBLIC_PARAMETERS = {"api-version", "api_version"}
_ACCOUNT_HEADERS = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
_SHORTEST_SECRET = 8  # characters; local servers take stand-ins such as "x", which ordinary words contain
_MASKED_KEY = re.compile(r"\bsk-[\w*.-]{6,}")


@dataclass(frozen=True, repr=False)
class Access:
    url: str
    """The base URL without its user, password and query."""
    key_remedy: str
    """What to do if the server refuses the key."""
    query: str
    headers: dict[str, str]
    secrets: tuple[str, ...]
    """Longest first."""

    @classmethod
    def find(cls, base_url: str | None, key_variable: str | None = None) -> Self:
        """Read the server from `base_url` or OPENAI_BASE_URL, and the key from the environment.

        OpenAI's variables go only to OpenAI, or to the server in OPENAI_BASE_URL.
        """
        default = os.environ.get("OPENAI_BASE_URL") or OPENAI
        url, parts = _split(default if base_url is None else base_url)
        if not url:
            raise InputError("`base_url` is not a web address. Write it like http://localhost:8000/v1.")
        is_openai = _OPENAI_HOST.match(url)
        trusted = is_openai or url == _split(default)[0]
        variable = key_variable or (_KEY_VARIABLE if trusted else "")
        key = os.environ.get(variable, "").strip()
        if not key and key_variable:
            raise InputError(
                "The environment variable that `key_variable` names is not set. Set it to the key."
            )
        if not key and is_openai:
            raise InputError(f"{_KEY_VARIABLE} is not set. Set it, or name your own server with `base_url`.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} holds a character that no key has. Copy the key again.")
        remedy = f"{'Check' if key else 'Set'} {variable}."
        if not variable:
            remedy = (
                f"{_KEY_VARIABLE} is sent only to OpenAI and to the server in OPENAI_BASE_URL. "
                "Name the environment variable that holds this server's key with `key_variable`."
            )
        secrets = [key, *(value for name, value in parse_qsl(parts.query) if name not in _PUBLIC_PARAMETERS)]
        account = _ACCOUNT_HEADERS if trusted else {}
        headers = {header: os.environ[name] for header, name in account.items() if name in os.environ}
        headers["Authorization"] = f"Bearer {key or 'none'}"
        if parts.username or parts.password:
            user, password = unquote(parts.username or ""), unquote(parts.password or "")
            token = base64.b64encode(f"{user}:{password}".encode()).decode()
            headers["Authorization"] = f"Basic {token}"
            secrets += [password or user, token]
        longest_first = tuple(sorted(filter(None, secrets), key=len, reverse=True))
        return cls(url, remedy, parts.query, headers, longest_first)

    @property
    def address(self) -> str:
        """The server, fit to be shown and stored."""
        return self.redact(self.url)

    def endpoint(self, path: str) -> str:
        return f"{self.url}{path}?{self.query}" if self.query else f"{self.url}{path}"

    def redact(self, text: str) -> str:
        """The text without our keys. Ordinary text is left as it is."""
        for secret in self.secrets:
            if len(secret) >= _SHORTEST_SECRET:
                text = re.sub(_any_spelling(secret), _HIDDEN, text)
        return text

    def redact_error(self, text: str) -> str:
        """The text without anything that may be a key, however short or partly masked."""
        text = self.redact(text)
        for secret in self.secrets:
            text = re.sub(rf"(?<!\w){_any_spelling(secret)}(?!\w)", _HIDDEN, text)
        return _MASKED_KEY.sub(_HIDDEN, text)

    def filter(self, record: logging.LogRecord) -> bool:
        """A logging filter, for the HTTP library's lines, which hold whole URLs."""
        record.msg, record.args = self.redact_error(record.getMessage()), None
        return True


def _split(base_url: str) -> tuple[str, SplitResult]:
    """The URL without its user, password and query, and all its parts. Empty if it is not a web address."""
    with suppress(ValueError):
        parts = urlsplit(base_url.strip())
        printable = parts.geturl().isprintable() and " " not in parts.netloc
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and printable:
            path = parts.path.rstrip("/").removesuffix("/chat/completions")
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{path}", parts
    return "", urlsplit("")


def _any_spelling(secret: str) -> str:
    """A pattern for the secret with any of its characters percent-encoded. In a query, + is a space."""
    pattern = ""
    for character in secret:
        encoded = "".join(f"%{byte:02x}" for byte in character.encode())
        spellings = r"[ +]|%20|%2[bB]" if character in " +" else f"{re.escape(character)}|(?i:{encoded})"
        pattern += f"(?:{spellings})"
    return pattern


def proxy_for(url: str) -> str:
    """The environment variable that names the proxy for a URL, or "". No proxy can reach this machine."""
    parts = urlsplit(url)
    if _is_this_machine(parts.hostname or "") or urllib.request.proxy_bypass(parts.netloc):
        return ""
    proxies = urllib.request.getproxies()
    return next((f"{scheme.upper()}_PROXY" for scheme in (parts.scheme, "all") if proxies.get(scheme)), "")


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
