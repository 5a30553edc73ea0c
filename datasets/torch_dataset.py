"""A data file as a PyTorch dataset."""

from collections.abc import Callable
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image

from ..core.errors import require
from ..core.files import StrPath
from .store.layout import SIDES, TEXT, Array
from .store.pairs import open_pairs

# Without torch the name still exists, so that a core install can list the whole API.
if TYPE_CHECKING or find_spec("torch"):
    import torch
    from torch.utils.data import Dataset
else:
    from collections.abc import Sequence as Dataset


class PairsDataset(Dataset[dict[str, Any]]):
    """Each item is a dictionary of tensors, of the same shapes in every row, so the default collation works.

    What the options of `generate` add is there under its path in the file, with `_` for `/`: `group`,
    `before_mask`, `after_frames_image`, `camera_view` and so on. `transform` leaves masks and depths alone.

    Each worker of a DataLoader opens the file for itself.

    Args:
        file: A pairs, episodes or puzzles file. A puzzle also has `steps`, the mask `asked`, and the strings
            `intervention`, `before_text` and `after_text`.
        split: "support", "query", or None for all rows.
        transform: Applied to each image, given as a PIL image. Without one, an image is a float32 tensor of
            shape (3, H, W) with values from 0 to 1.
    """

    def __init__(
        self,
        file: StrPath,
        split: str | None = None,
        transform: Callable[[PIL.Image.Image], Any] | None = None,
    ) -> None:
        require("torch", "hf")
        self._pairs = open_pairs(file)
        self._positions = np.arange(len(self._pairs)) if split is None else self._pairs.positions(split)
        self.transform = transform
        self.variables = self._pairs.variables
        """What `target` and the last axis of values and labels count through, hidden variables included."""
        self._pairs.verify()  # once, and not in each worker
        # A worker that is forked while the file is open would share the library's handle with its parent.
        self._pairs.close()

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, item: int) -> dict[str, Any]:
        pairs, position = self._pairs, int(self._positions[item])
        columns = pairs.layout.state_columns
        names = [name for name, column in columns.items() if name != "split" and column.dtype != TEXT]
        names += pairs.layout.extra_columns
        row: dict[str, Any] = {name.replace("/", "_"): _tensor(pairs.read(name, position)) for name in names}
        pair = pairs[position]
        if pairs.size:
            row |= {
                "before_image": self._image(pair.before.image),
                "after_image": self._image(pair.after.image),
            }
        for side, view in zip(SIDES, (pair.before, pair.after), strict=True):
            for name in view.extras:
                pixels = view.read(name)
                key = f"{side}/{name}".replace("/", "_")
                row[key] = self._images(pixels) if name.endswith("/image") else _tensor(pixels)
        if pairs.own_questions:
            row["asked"] = torch.tensor([name in pair.asked for name in pairs.names])
            row |= {
                "intervention": pair.intervention,
                "before_text": pair.before.text,
                "after_text": pair.after.text,
            }
        if pairs.graph is not None:
            row["graph"] = _tensor(pairs.graph)
        row |= {name: row[name].bool() for name in ("present", "targets", "clear") if name in row}
        if "evidence_order" in row:
            row["evidence_images"] = self._images(pairs.read("evidence/image", position))
        return row

    def _images(self, stack: Array) -> Any:
        images = [self._image(pixels) for pixels in stack]
        return torch.stack(images) if isinstance(images[0], torch.Tensor) else images

    def _image(self, pixels: Array) -> Any:
        if self.transform is not None:
            return self.transform(PIL.Image.fromarray(pixels))
        return torch.from_numpy(pixels).permute(2, 0, 1).contiguous() / 255


def _tensor(stored: Array) -> "torch.Tensor":
    return torch.from_numpy(stored.astype(np.float32 if stored.dtype.kind == "f" else np.int64))
