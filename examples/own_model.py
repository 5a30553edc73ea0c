"""A model of your own. Run it with:

dolab eval FILE.h5 --model python:examples/own_model.py:answer -o RUN_DIR
"""

from PIL import ImageStat


def answer(messages, max_tokens, temperature, seed):
    """Return the reply to a conversation. Leave out any of the last three parameters that you do not need.

    Where a run sets no limit, `max_tokens` is a million.

    Each message is {"role": ..., "content": [...]}, and each part of its content is
    {"type": "text", "text": str} or {"type": "image", "image": PIL.Image}. The last message is the
    query; demonstrations come before it.
    """
    query = messages[-1]["content"]
    text = "\n".join(part["text"] for part in query if part["type"] == "text")
    images = [part["image"] for part in query if part["type"] == "image"]

    # Call your model here. This stand-in says yes to bright pictures, and knows nothing else.
    if "yes" not in text.lower():
        return "I cannot tell."
    bright = any(ImageStat.Stat(image.convert("L")).mean[0] > 127 for image in images)
    return "Yes" if bright else "No"
