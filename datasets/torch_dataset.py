"""A data file as a PyTorch dataset."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image

from ..core.errors import require
from ..core.files import StrPath
from .store.layout import LAYERS, SIDES, TEXT, Array, Columns, ImageKey, row_of
from .store.pairs import open_pairs


class _Item(dict[str, Any]):
    """An item whose tensors are slices of its batch's, so that the default collation need not copy them."""


def _collate(items: Sequence[_Item], *, collate_fn_map: Any) -> dict[str, Any]:
    """A user's `collate_fn` may have changed the items first, so each slice is checked to be in its place."""

    def stacked(parts: list[Any]) -> Any:
        whole: Any = getattr(parts[0], "_base", None)
        fits = whole is not None and whole.shape[:1] == (len(parts),)
        if fits and all(map(torch.Tensor.is_set_to, parts, whole)):
            return whole
        return collate(parts, collate_fn_map=collate_fn_map)

    return {key: stacked([item[key] for item in items]) for key in items[0]}


# Without torch the name still exists, so that a core install can list the whole API.
if TYPE_CHECKING or find_spec("torch"):
    import torch
    from torch.utils.data import Dataset
    from torch.utils.data._utils.collate import collate, default_collate_fn_map

    default_collate_fn_map[_Item] = _collate
else:
    from collections.abc import Sequence as Dataset

THREADED_BYTES = 100_000
"""Rows with smaller pictures are decoded in one thread, since they spend most of their time in Python."""
_FLAGS = ("present", "targets", "clear")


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
        layout = self._pairs.layout
        self._numbers = [
            name for name, x in layout.state_columns.items() if name != "split" and x.dtype != TEXT
        ]
        self._numbers += layout.extra_columns + ([] if self._pairs.graph is None else ["graph"])

    def __len__(self) -> int:
        return len(self._positions)

    def __getitem__(self, item: int) -> dict[str, Any]:
        return dict(self._items([item])[0])

    def __getitems__(self, items: Sequence[int]) -> list[dict[str, Any]]:
        """A DataLoader fetches a whole batch through this."""
        if type(self).__getitem__ is not PairsDataset.__getitem__:
            return [self[item] for item in items]
        return self._items(items)

    def _items(self, items: Sequence[int]) -> list[dict[str, Any]]:
        positions = self._positions[np.asarray(items)]
        stored = self._pairs.columns(positions)
        batch: dict[str, Any] = {name: _tensor(stored[name], flag=name in _FLAGS) for name in self._numbers}
        for name, pixels in self._pictures(positions, stored).items():
            transformed = self.transform is not None and name.endswith("/image")
            batch[name.replace("evidence/image", "evidence/images")] = (
                map(self._transformed, pixels.numpy()) if transformed else pixels
            )
        if self._pairs.own_questions:
            questions = list(map(json.loads, stored["question"]))
            batch["asked"] = torch.tensor(
                [[x in each["asked"] for x in self._pairs.names] for each in questions]
            )
            batch["intervention"] = [each["intervention"] for each in questions]
            batch |= {f"{side}/text": map(bytes.decode, stored[f"{side}/text"]) for side in SIDES}
        keys = [name.replace("/", "_") for name in batch]
        return [_Item(zip(keys, row, strict=True)) for row in zip(*batch.values(), strict=True)]

    def _pictures(self, positions: Array, stored: Columns) -> dict[str, "torch.Tensor"]:
        """Each column of pictures, checked. Without a transform, colours are as a model takes them."""
        layout, tensors, found = self._pairs.layout, {}, {}
        scaled = [name for name in layout.image_columns if name.endswith("/image") and self.transform is None]
        for name, column in layout.image_columns.items():
            shape, dtype = column.shape, "int64" if column.dtype == LAYERS["mask"] else column.dtype
            if name in scaled:
                shape, dtype = (*shape[:-3], 3, layout.size, layout.size), "float32"
            tensors[name] = _empty((len(positions), *shape), dtype)
            found[name] = tensors[name].numpy()
            if column.slots:
                found[name][:] = 0

        def place(offset: int, key: ImageKey, pixels: Array) -> None:
            target = found[key[0]][offset, *key[1]]
            if key[0] in scaled:
                np.divide(pixels.transpose(2, 0, 1).copy(), np.float32(255), out=target)
            else:
                target[:] = pixels

        def fill(offset: int) -> None:
            self._pairs.visit_images(int(positions[offset]), row_of(stored, offset), partial(place, offset))

        threads = min(torch.get_num_threads(), len(positions))  # which is 1 in a DataLoader's worker
        with ThreadPoolExecutor(threads) as pool:
            each = pool.map if threads > 1 and layout.picture_bytes >= THREADED_BYTES else map
            list(each(fill, range(len(positions))))
        return tensors

    def _transformed(self, pixels: Array) -> Any:
        """An image, or a stack of them."""
        assert self.transform is not None
        if pixels.ndim == 3:
            return self.transform(PIL.Image.fromarray(pixels))
        images = list(map(self._transformed, pixels))
        return torch.stack(images) if isinstance(images[0], torch.Tensor) else images


def _empty(shape: tuple[int, ...], dtype: str) -> "torch.Tensor":
    """In a worker it is in shared memory, as a stacked batch would be, so that sending it copies nothing."""
    tensor = torch.from_numpy(np.empty(shape, dtype))
    if shape[0] > 1 and torch.utils.data.get_worker_info():  # single items would each hold a file open
        tensor.set_(torch.UntypedStorage._new_shared(tensor.nbytes), 0, shape, tensor.stride())
    return tensor


def _tensor(stored: Array, *, flag: bool) -> "torch.Tensor":
    return torch.from_numpy(
        stored.astype(bool if flag else np.float32 if stored.dtype.kind == "f" else np.int64)
    )
