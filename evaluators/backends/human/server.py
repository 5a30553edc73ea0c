"""Serving one page to the person at this machine, and to nobody else."""

import hashlib
import os
import secrets
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from ....core.files import cache_folder
from .form import Entries

_MAX_FORM_BYTES = 2**20
_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}
_POLICY = (
    "default-src 'none'; img-src data:; style-src 'nonce-{0}'; script-src 'nonce-{0}'; "
    "form-action 'self'; frame-ancestors 'none'"
)


class PageServer(ThreadingHTTPServer):
    """Serves at `url`, on 127.0.0.1, until it is closed.

    Args:
        respond: Gives the page's HTML, from the submitted form if there is one and from the nonce that its
            script and style must carry.
        rater: A rater gets their last address again if its port is free, so an open tab outlasts a restart.
    """

    daemon_threads = False  # so that closing waits for the last page to be sent
    allow_reuse_address = os.name == "posix"  # on Windows it would take a port that is in use

    def __init__(self, respond: Callable[[Entries, str], str], rater: str | None) -> None:
        kept = cache_folder() / f"address-{hashlib.sha256(ascii(rater).encode()).hexdigest()[:16]}.txt"
        try:
            port, self.token = kept.read_text().split()
            super().__init__(("127.0.0.1", int(port)), _Handler)
        except (OSError, ValueError):
            super().__init__(("127.0.0.1", 0), _Handler)
            self.token = secrets.token_hex(16)
            with suppress(OSError):
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.touch(mode=0o600)
                kept.write_text(f"{self.server_port} {self.token}")
        self.respond = respond
        self.url = f"http://127.0.0.1:{self.server_port}/?token={self.token}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: PageServer
    timeout = 2  # seconds; browsers open spare connections, which would hold up closing

    def handle(self) -> None:
        with suppress(ConnectionError):  # the browser was closed
            super().handle()

    def do_GET(self) -> None:
        if self._admit():
            self._send_page({})

    def do_POST(self) -> None:
        if not self._admit():
            return
        length = self.headers.get("Content-Length", "")
        if length.isdecimal() and int(length) <= _MAX_FORM_BYTES:
            form = self.rfile.read(int(length)).decode(errors="replace")
            self._send_page(parse_qs(form))
        else:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "An answer may take up to 1 MiB")

    def log_message(self, *arguments: object) -> None:
        """The lines would hold the token."""

    def _admit(self) -> bool:
        """Refuse a request without the token, from another site's page, or for another site's name."""
        host = self.headers.get("Host", "")
        token = "".join(parse_qs(urlsplit(self.path).query).get("token", ()))
        admitted = (
            secrets.compare_digest(token.encode(), self.server.token.encode())
            and host.partition(":")[0] in ("127.0.0.1", "localhost")
            and self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        )
        if not admitted:
            self.send_error(HTTPStatus.FORBIDDEN, "Open the whole address that dolab printed")
        return admitted

    def _send_page(self, entries: Entries) -> None:
        nonce = secrets.token_hex(16)
        page = self.server.respond(entries, nonce).encode(errors="replace")
        self.send_response(HTTPStatus.OK)
        own = {"Content-Security-Policy": _POLICY.format(nonce), "Content-Length": str(len(page))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(page)
