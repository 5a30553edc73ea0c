"""Calling an OpenAI-compatible server: which errors are retried, which fail a request, which stop the run."""

import email.utils
import functools
import itertools
import json
import logging
import os
import random
import re
import ssl
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, TypeVar

import httpx2
import openai

from ....core.errors import CheckFailed, InputError
from ..messages import MAX_REPLY_BYTES
from ..options import ModelOptions
from .access import Access, proxy_for

Result = TypeVar("Result")

FIRST_WAIT = 0.5  # seconds, doubled at each retry
LONGEST_WAIT = 60.0  # seconds, unless the server asks for more
LONGEST_SILENCE = 3600.0  # seconds; a server that hides a model's thinking sends nothing meanwhile
_LONGEST_ASKED = 900.0  # seconds; a server that asks for more is better tried another time
_MOST_IN_A_ROW = 32  # requests that may use up their retries, with no answer between them
_ERRORS, _TEMPORARY = range(400, 600), (408, 409, 425, 429)
_PLAIN_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")
_RESUME = "then run the same command again: finished work is kept."

_FILTERED = (
    "content_filter",
    "contentFilter",
    "content_policy_violation",
    "invalid_prompt",
    "moderation_blocked",
)
_BAD_KEY = re.compile(r"api[ _]key (is )?(not valid|invalid|expired)|(valid|incorrect)[ _]api[ _]key", re.I)
_BAD_MODEL = re.compile(
    r"model_not_found|(invalid|unknown|no such) model|not a valid model|server is pinned to"
    r"|model\b.{0,120}\b(not found|does not exist)",
    re.I,
)
# Gemini words its per-minute limit as a quota too, and names the period only in the details.
_NO_QUOTA = re.compile(r"insufficient_quota|billing_hard_limit|credit balance|PerDay")
_QUOTA = re.compile(r"exceeded your current quota|quota (is |has been )?exhausted", re.I)
_RETRY_DELAY = re.compile(r'(?:"retryDelay":\s*"|retry in |try again in )(\d+(?:\.\d+)?)s')


@dataclass(eq=False)
class RequestFailed(Exception):
    """One request was not answered."""

    message: str
    """The server's, with keys removed."""
    status: int | None = None
    code: str = ""
    param: str = ""
    permanent: bool = False
    """Sending the request again cannot help."""
    filtered: bool = False
    """A content filter refused the request."""
    wait: float = 0.0
    """The seconds that the server asks us to wait."""
    timed_out: bool = False
    """We stopped waiting for the reply."""

    def __str__(self) -> str:
        return self.message


def too_large(limit: int) -> RequestFailed:
    return RequestFailed(f"The server's response is over the limit of {limit >> 20} MiB.", permanent=True)


class Server:
    """Sends requests, with retries and within limits on time and size. Threads can share it.

    Args:
        options: The server's address, the timeout and the number of retries.
        max_bytes: The size of the largest response, or of one chunk of a stream.
    """

    def __init__(self, options: ModelOptions, max_bytes: int = MAX_REPLY_BYTES) -> None:
        self.access = Access.find(options.base_url, options.key_variable)
        self._options, self._max_bytes = options, max_bytes
        self._proxy = proxy_for(self.access.url)
        self._name = self.access.address + (f" (through the proxy in {self._proxy})" if self._proxy else "")
        self._url, silence = httpx2.URL(self.access.url), options.timeout or LONGEST_SILENCE
        try:
            self._http = httpx2.Client(
                timeout=httpx2.Timeout(silence, connect=min(silence, 10.0)),
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=options.concurrency),
                verify=_ssl_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")),
                follow_redirects=True,
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
                mounts={} if self._proxy else {f"all://{self._url.netloc.decode()}": None},
                event_hooks={"request": [self._sign], "response": [self._bound]},
            )
        except (ValueError, ImportError) as error:
            reason = self._brief(str(error))
            raise InputError(
                f"The proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is unusable: {reason}"
            ) from None
        # The SDK's own retries would send an abandoned request again.
        self._client = openai.OpenAI(
            api_key="unused",
            base_url=self._url,
            http_client=self._http,
            timeout=self._http.timeout,
            max_retries=0,
        )
        self._reached = False
        self._failed_in_a_row = 0
        self._closed = threading.Event()
        logging.getLogger("httpx2").addFilter(self.access)

    def identity(self, model: str) -> dict[str, Any]:
        revision = {"revision": self._options.revision} if self._options.revision else {}
        return {"model": f"openai:{model}", "server": self.access.address} | revision

    def post(
        self, path: str, body: Mapping[str, Any], read: Callable[[Iterable[Any]], Result], files: Any = None
    ) -> Result:
        """Send JSON, or a form if there are `files`, and return `read(the response's chunks of JSON)`.

        Temporary errors are retried, and so is a response that `read` raises on. A reply that had begun is
        paid for, so it is asked for only once more.

        Raises:
            RequestFailed: This request cannot be answered.
            DolabError: No request can be answered.
        """
        url, form = self.access.endpoint(path), {"headers": {"Content-Type": "multipart/form-data"}}
        sent: dict[str, Any] = {"content": json.dumps(body).encode()}
        if files:
            sent = {"body": body, "files": files, "options": form}
        begun: set[int] = set()

        def chunks(attempt: int) -> Generator[Any, None, None]:
            with self._client.post(
                url, **sent, cast_to=object, stream=True, stream_cls=openai.Stream[object]
            ) as stream:
                response = stream.response
                arriving = stream if _is_stream(response) else [json.loads(response.read())]
                for number, chunk in enumerate(arriving):
                    if _error_details(chunk).get("code") in _ERRORS:
                        raise openai.APIError("", response.request, body=chunk)
                    if number:
                        begun.add(attempt)
                    yield chunk

        for attempt in itertools.count():
            try:
                with closing(chunks(attempt)) as arriving:
                    result = read(arriving)
            except Exception as caught:  # whatever a header or a body that we cannot read may cause
                error = caught
            else:
                self._failed_in_a_row = 0
                return result
            # Outside the handler, so that no traceback shows the library's exception, which can hold the key.
            failure = self._diagnose(error, attempt)
            if failure.permanent or failure.timed_out:
                raise failure
            # A rate limit says nothing against the request, and can take a few minutes to lift.
            if attempt >= self._options.retries * (2 if failure.status == 429 else 1) or len(begun) > 1:
                break
            backoff = min(FIRST_WAIT * 2**attempt, LONGEST_WAIT) * random.uniform(0.5, 1)
            if self._closed.wait(
                failure.wait + random.uniform(0, FIRST_WAIT / 2) if failure.wait else backoff
            ):
                break
        self._failed_in_a_row += 1
        if self._failed_in_a_row >= _MOST_IN_A_ROW:
            raise CheckFailed(f"{self._name} keeps failing ({failure}). See to the server, {_RESUME}")
        raise failure

    def download(self, url: str) -> bytes:
        """A file that a response points to. Another host is not sent our key. Raises `RequestFailed`."""
        try:
            # The file is paid for, so a failed download is tried again without its request.
            return self._client.get(url, cast_to=bytes, options={"max_retries": 2})
        except Exception as error:
            # The error's own text may repeat the URL, whose query is a credential.
            cause = f"HTTP {error.status_code}" if hasattr(error, "status_code") else type(error).__name__
        raise RequestFailed(f"The image could not be downloaded from the URL that the server gave: {cause}.")

    def close(self) -> None:
        self._closed.set()
        self._client.close()
        logging.getLogger("httpx2").removeFilter(self.access)

    def _sign(self, request: httpx2.Request) -> None:
        """Drop the headers that the SDK takes from the environment, and add ours for our server alone."""
        headers = {name: value for name, value in request.headers.items() if name in _PLAIN_HEADERS}
        if request.url.netloc == self._url.netloc and request.url.scheme in (self._url.scheme, "https"):
            headers |= self.access.headers
        request.headers = httpx2.Headers(headers)
        request.extensions.setdefault("sent", time.monotonic())

    def _bound(self, response: httpx2.Response) -> None:
        """Hold a body to our limits. The libraries bound only the pause between two bytes."""
        self._reached = True
        iter_bytes, timeout = response.iter_bytes, self._options.timeout

        def bounded(chunk_size: int | None = None) -> Iterator[bytes]:
            size = 0
            for data in iter_bytes(chunk_size):
                size = 0 if _is_stream(response) and b"data:" in data else size + len(data)
                if size > self._max_bytes:
                    raise too_large(self._max_bytes)
                if timeout and time.monotonic() > response.request.extensions["sent"] + timeout:
                    raise httpx2.ReadTimeout("The reply is still arriving.")
                yield data

        response.iter_bytes = bounded  # type: ignore[method-assign]

    def _diagnose(self, error: Exception, attempt: int) -> RequestFailed:
        """The failure of one request. What concerns them all is raised."""
        match error:
            case RequestFailed():
                return error
            case openai.APIStatusError(response=response):
                body = response.content.decode(errors="replace")
                return self._refusal(error.status_code, _error_details(error.body), body, response.headers)
            case openai.APIConnectionError():
                return self._no_response(error.__cause__ or error, attempt)
            case openai.APIError():
                # A server sends 200 as soon as a model starts, and puts a later error's status in the body.
                details = _error_details(error.body)
                status = details["code"] if details.get("code") in _ERRORS else 500
                return self._refusal(status, details, json.dumps(error.body), {})
        return self._no_response(error, attempt)

    def _refusal(
        self, status: int, details: Mapping[str, object], body: str, headers: Mapping[str, str]
    ) -> RequestFailed:
        via = f" through the proxy in {self._proxy}" if self._proxy else ""
        said = self._brief(f"HTTP {status}{via}: {details.get('message') or details.get('detail') or body}")
        code, param = (str(details.get(key) or "") for key in ("code", "param"))
        permanent = status < 500 and status not in _TEMPORARY
        failure = RequestFailed(said, status, code, param, permanent, wait=_asked_wait(headers, body))
        if code in _FILTERED or (status == 403 and "flagged" in body):
            return replace(failure, filtered=True)
        lasting = not failure.wait and "RESOURCE_EXHAUSTED" not in body
        if status == 402 or _NO_QUOTA.search(body) or (lasting and _QUOTA.search(body)):
            raise CheckFailed(f"The quota at {self._name} is used up ({said}). Add to it or wait, {_RESUME}")
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(body)):
            raise InputError(f"{self._name} refused the key ({said}). {self.access.key_remedy}")
        if status in (404, 405) or (status in (400, 422) and _BAD_MODEL.search(body)):
            raise InputError(
                f"{self._name} does not serve this model ({said}). "
                "Check the model's name, and `base_url`, which usually ends in /v1."
            )
        if failure.wait > _LONGEST_ASKED and not failure.permanent:
            minutes = failure.wait / 60
            raise CheckFailed(f"{self._name} asks us to wait {minutes:.0f} minutes ({said}). Wait, {_RESUME}")
        return failure

    def _no_response(self, error: BaseException, attempt: int) -> RequestFailed:
        said = self._brief(f"{type(error).__name__}: {error}")
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            if not self._reached and attempt >= min(self._options.retries, 2):
                message = f"Cannot reach {self._name} ({said}). Start the server, or check `base_url`."
                raise InputError(message)
            if attempt >= self._options.retries:
                raise CheckFailed(f"{self._name} has gone away ({said}). Bring it back, {_RESUME}")
        elif isinstance(error, httpx2.TimeoutException):
            said = "The request timed out. Raise `timeout`, or lower `concurrency`."
            return RequestFailed(said, timed_out=True)
        return RequestFailed(said)

    def _brief(self, text: str) -> str:
        return " ".join(self.access.redact_error(text).split())[:500]


@functools.cache
def _ssl_context(*certificates: str | None) -> ssl.SSLContext:
    """Loading the certificates is slow, so servers share them while the environment names the same ones."""
    return httpx2.create_ssl_context()


def _is_stream(response: httpx2.Response) -> bool:
    return response.is_success and "event-stream" in response.headers.get("content-type", "")


def _error_details(body: Any) -> dict[str, Any]:
    """The error object, out of the lists and keys that servers variously wrap it in."""
    while body and isinstance(body, list | dict):
        inner = body[0] if isinstance(body, list) else body.get("error") or body.get("choices")
        if not inner:
            break
        body = inner
    return body if isinstance(body, dict) else {"message": body}


def _asked_wait(headers: Mapping[str, str], body: str) -> float:
    """The seconds that the server asks us to wait, or 0. A form that cannot be read is passed over."""
    forms: tuple[Callable[[], float], ...] = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: email.utils.parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
        lambda: float(_RETRY_DELAY.findall(body)[0]),
    )
    for seconds in forms:
        with suppress(Exception):
            return max(0.0, timedelta(seconds=seconds()).total_seconds())
    return 0.0
