"""An OpenAI-compatible server on 127.0.0.1: a test scripts its responses, or has it act as a real server."""

import email
import json
import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    number: int
    """Counts from 1, in order of arrival."""
    path: str
    headers: dict
    body: dict
    arrived: float
    may_think: bool = True
    """False where the server holds the model to a schema from its first token."""
    made: int = 0
    """The tokens that `acting_as` has written for it so far, whether or not the client still listens."""

    @property
    def text(self):
        """The text of the last message."""
        return self.texts[-1]

    @property
    def texts(self):
        """The text of each message."""
        contents = (message["content"] for message in self.body["messages"])
        return [
            each if isinstance(each, str) else "".join(p.get("text", "") for p in each) for each in contents
        ]

    @property
    def schema(self):
        return self.body.get("response_format", {}).get("json_schema", {}).get("schema")


@dataclass
class Response:
    body: object
    """JSON, bytes to send as they are, or an iterator of bytes to stream. None drops the connection."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    is_completion: bool = False


def _parsed(sent, headers):
    """A request's JSON, or the fields of its form, of which a file is bytes."""
    if not headers["Content-Type"].startswith("multipart/form-data"):
        return json.loads(sent)
    form = email.message_from_bytes(f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode() + sent)
    parts = {part.get_param("name", header="content-disposition"): part for part in form.get_payload()}
    return {name: part.get_payload(decode=bool(part.get_filename())) for name, part in parts.items()}


def completion(content, finish_reason="stop", model="mock-1", usage=None, **fields):
    message = {"role": "assistant", "content": content, **fields}
    body = {"model": model, "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}
    if usage:
        body["usage"] = {"prompt_tokens": usage[0], "completion_tokens": usage[1], "total_tokens": sum(usage)}
    return Response(body, is_completion=True)


def fault(status, message="It went wrong.", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def delta(finish_reason=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}


def events(chunks):
    """Server-sent events. A chunk is JSON, or bytes to send as they are."""
    lines = (each if isinstance(each, bytes) else f"data: {json.dumps(each)}\n\n".encode() for each in chunks)
    return Response(lines, headers={"Content-Type": "text/event-stream"})


def _as_stream(body):
    (choice,) = body["choices"]
    named = {key: value for key, value in body.items() if key not in ("choices", "usage")}
    yield named | delta(**choice["message"])
    yield named | delta(choice["finish_reason"])
    yield named | {"choices": [], "usage": body.get("usage")}
    yield b"data: [DONE]\n\n"


@dataclass(frozen=True)
class Dialect:
    """How a server differs from the others, by its makers' docs and its users' reports."""

    reasoning: str | None = None
    """The field that carries a thought. "content" puts it between tags, and None hides it."""
    default_limit: int | None = None
    refuse: object = lambda body: None
    limit_field: str = "max_tokens"
    ignores_schema: bool = False


def _openai(body):
    if "max_tokens" in body:
        message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return fault(400, message, param="max_tokens", code="unsupported_parameter")
    if "temperature" in body:
        return fault(400, "Only the default (1) is supported.", param="temperature", code="unsupported_value")


def _gemini(body):
    if "seed" in body:
        message = 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'
        return Response([{"error": {"code": 400, "message": message}}], 400)


def _transformers(body):
    known = {"model", "messages", "max_tokens", "temperature", "seed", "response_format"}
    if extra := body.keys() - known - {"stream", "stream_options"}:
        return Response({"detail": f"Unexpected fields in the request: {extra}"}, 422)


def _anthropic(body):
    if "max_tokens" not in body:
        return fault(400, "max_tokens: Field required")
    if body.get("temperature", 1) != 1:
        return fault(400, "`temperature` may only be set to 1 when thinking is enabled.")


def _kimi(body):
    if body.get("temperature", 1) != 1:
        return fault(400, "invalid temperature: only 1 is allowed for this model")


DIALECTS = {
    "openai": Dialect(refuse=_openai, limit_field="max_completion_tokens"),
    "vllm": Dialect("reasoning"),
    "vllm-no-parser": Dialect("content"),
    "gemini": Dialect(refuse=_gemini),
    "ollama": Dialect("reasoning"),
    "llama.cpp": Dialect("reasoning_content"),
    "transformers": Dialect("reasoning_content", 1024, _transformers, ignores_schema=True),
    "anthropic": Dialect(refuse=_anthropic, ignores_schema=True),
    "openrouter": Dialect("reasoning"),
    "kimi": Dialect("reasoning_content", 1024, _kimi),
}


def rambling(tokens):
    """A thought of so many tokens that never falls into a loop."""
    return "".join(f"{number} " for number in range(tokens))


def acting_as(name, solver, *, pause=0.0, most=1_000_000, model="mock-1", chunk=64):
    """A `respond` that serves a model as the server `name` of DIALECTS does. A token is a word.

    `solver(call)` gives the answer, or a thought and the answer. It should write JSON if `call.schema` is
    set. A chunk has `chunk` tokens and takes `pause` seconds, in silence if it is of a hidden thought.
    A limit above `most` tokens is refused, and no reply is longer.
    """
    dialect, thoughts = DIALECTS[name], {}

    def plan(call):
        body, asked = call.body, call.body.get(dialect.limit_field)
        if refusal := dialect.refuse(body):
            return refusal
        if asked and asked > most:
            return fault(400, f"{dialect.limit_field}: {asked} > {most}, which is the maximum allowed")
        for message, text in zip(body["messages"], call.texts, strict=True):
            own_turn = message["role"] == "assistant" and thoughts.get(text)
            if name == "kimi" and own_turn and len(text) > 40 and not message.get("reasoning_content"):
                return fault(400, "thinking is enabled but reasoning_content is missing in assistant message")
        if dialect.ignores_schema:
            call = replace(call, body={key: body[key] for key in body.keys() - {"response_format"}})
        call.may_think = not (dialect.reasoning == "content" and call.schema)
        solved = solver(call)
        thought, answer = ("", solved) if isinstance(solved, str) else solved
        thoughts[answer] = thought = thought if call.may_think else ""
        if thought and dialect.reasoning == "content":
            thought = f"<think>{thought}</think>\n\n"
        return [(dialect.reasoning, thought), ("content", answer)], asked or dialect.default_limit or most

    def chunks(call, parts, limit):
        named, finish, hidden = {"model": model, "system_fingerprint": "fp_mock"}, "stop", 0
        if name == "openrouter":
            yield b": OPENROUTER PROCESSING\n\n"
        for key, text in parts:
            tokens = re.findall(r"\s*\S+\s*", text)
            if len(tokens) > limit - call.made:
                tokens, finish = tokens[: limit - call.made], "length"
            for start in range(0, len(tokens), chunk):
                time.sleep(pause)
                call.made += len(piece := tokens[start : start + chunk])
                if key:
                    yield named | delta(**{key: "".join(piece)})
                else:
                    hidden += len(piece)
        read = sum(len(text.split()) for text in call.texts)
        written = call.made - hidden if name == "gemini" else call.made
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + call.made}
        yield named | delta(finish)
        if call.body.get("stream_options", {}).get("include_usage") or not call.body.get("stream"):
            yield named | {"choices": [], "usage": usage}
        yield b"data: [DONE]\n\n"

    def serve(call):
        if isinstance(planned := plan(call), Response):
            return planned
        if call.body.get("stream"):
            return events(chunks(call, *planned))
        *pieces, end, counts = (each for each in chunks(call, *planned) if isinstance(each, dict))
        message = {}
        for key, text in (item for each in pieces for item in each["choices"][0]["delta"].items()):
            message[key] = message.get(key, "") + text
        choice = {"message": message, "finish_reason": end["choices"][0]["finish_reason"]}
        return Response(counts | {"choices": [choice]})

    return serve


class MockOpenAI:
    """Serves at `.url` within a `with` block. `respond(call)` gives a reply's text or a Response.

    A completion is streamed if the request asks for that, unless `streams` is false.
    """

    def __init__(self, respond=lambda call: "No", latency=0.0, streams=True):
        self.respond, self.latency, self.streams = respond, latency, streams
        self.calls = []
        self.in_flight = self.most_in_flight = 0
        self._lock = threading.Lock()

    def __enter__(self):
        mock = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True
            wbufsize = -1

            def do_POST(self):
                mock._serve(self)

            def log_message(self, *arguments):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 256

            def handle_error(self, request, client_address):
                """Clients that time out or are killed hang up, which is no fault of the server's."""

        self._server = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, handler):
        arrived = time.monotonic()
        body = _parsed(handler.rfile.read(int(handler.headers["Content-Length"])), handler.headers)
        headers = {name.lower(): value for name, value in handler.headers.items()}
        with self._lock:
            call = Call(len(self.calls) + 1, handler.path, headers, body, arrived)
            self.calls.append(call)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            response = self.respond(call)
            time.sleep(max(0, arrived + self.latency - time.monotonic()))
        finally:
            with self._lock:
                self.in_flight -= 1
        response = completion(response) if isinstance(response, str) else response
        if response.is_completion and body.get("stream") and self.streams:
            response = events(_as_stream(response.body))
        if response.body is None:
            handler.close_connection = True
            return
        if isinstance(response.body, Iterator):
            handler.send_response(response.status)
            for name, value in ({"Connection": "close"} | response.headers).items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.flush()
            for chunk in response.body:
                handler.wfile.write(chunk)
                handler.wfile.flush()
            return
        data = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
        handler.send_response(response.status)
        sent = {"Content-Type": "application/json", "Content-Length": len(data)} | response.headers
        for name, value in sent.items():
            handler.send_header(name, value)
        handler.end_headers()
        handler.wfile.write(data)
