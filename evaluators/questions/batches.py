"""The lines of the result files of OpenAI's, Anthropic's and Gemini's batch APIs."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from ..backends.messages import status_of


def from_batch(line: Any) -> Any:
    """A batch API's line with the keys "id", "reply", "status" and "error". Any other value is left alone."""
    try:
        id = line["custom_id"] if "custom_id" in line else line["key"]
        if "result" in line:
            text, reason = _anthropic(line["result"])
        elif error := line.get("error"):
            text, reason = "", error
        else:
            text, reason = (_openai if "custom_id" in line else _gemini)(line["response"])
    except (LookupError, TypeError, AttributeError):
        return line
    if isinstance(reason, str) and (status := status_of(reason)):
        return {"id": id, "reply": text, "status": status}
    return {"id": id, "reply": None, "error": f"{json.dumps(reason, ensure_ascii=False):.300}"}


def _openai(response: Mapping[str, Any]) -> tuple[str, Any]:
    """The text, and why it stopped or the error. The body is of Chat Completions or of Responses."""
    body = response["body"]
    if response["status_code"] != 200 or body.get("error"):
        return "", body.get("error") or body
    if "choices" in body:
        message, reason = body["choices"][0]["message"], body["choices"][0]["finish_reason"]
        return (
            (message["refusal"], "refusal") if message.get("refusal") else (message["content"] or "", reason)
        )
    parts = [part for item in body["output"] if item["type"] == "message" for part in item["content"]]
    if refusal := _joined(parts, "refusal"):
        return refusal, "refusal"
    return _joined(parts, "text"), (body.get("incomplete_details") or {}).get("reason", body["status"])


def _anthropic(result: Mapping[str, Any]) -> tuple[str, Any]:
    if result["type"] != "succeeded":
        return "", result
    return _joined(result["message"]["content"], "text"), result["message"]["stop_reason"]


def _gemini(response: Mapping[str, Any]) -> tuple[str, Any]:
    if response.get("promptFeedback", {}).get("blockReason"):
        return "", "refusal"
    candidate = response["candidates"][0]
    parts = candidate.get("content", {}).get("parts", ())
    return _joined((part for part in parts if not part.get("thought")), "text"), candidate.get("finishReason")


def _joined(parts: Iterable[Mapping[str, Any]], key: str) -> str:
    return "".join(part.get(key) or "" for part in parts)
