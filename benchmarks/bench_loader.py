"""Pairs a second from a shuffled DataLoader: PairsDataset, against a plain h5py dataset that checks nothing.

The plain one keeps its file open and reads only the two images, their labels and the target. Each round is a
first epoch, the sides alternate, and each figure is the median of the rounds.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import h5py
import torch
from torch.utils.data import DataLoader, Dataset

import dolab

BATCH = 64


class Plain(Dataset):
    def __init__(self, path: Path) -> None:
        self.path, self.columns = path, {}
        with h5py.File(path) as file:
            self.rows = len(file["index"])

    def __len__(self) -> int:
        return self.rows

    def __getitem__(self, row: int) -> dict[str, torch.Tensor]:
        if not self.columns:  # here, so that each worker opens the file for itself
            file = h5py.File(self.path)
            names = ("before/image", "after/image", "before/labels", "after/labels", "target")
            self.columns = {name: file[name] for name in names}
        item = {name: torch.as_tensor(column[row]) for name, column in self.columns.items()}
        for name in ("before/image", "after/image"):
            item[name] = item[name].permute(2, 0, 1).contiguous() / 255
        return item


def rate(dataset: Dataset, workers: int) -> float:
    began = time.perf_counter()
    rows = sum(len(batch["target"]) for batch in DataLoader(dataset, BATCH, True, num_workers=workers))
    return rows / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scene", default="pendulum")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print(f"{'px':>4}{'rows':>8}{'workers':>8}{'plain':>8}{'dolab':>8}{'ratio':>7}  range")
    with tempfile.TemporaryDirectory() as folder:
        for size, rows in ((64, 1_000), (64, 12_000), (256, 1_667)):
            path = Path(folder, f"{size}-{rows}.h5")
            dolab.generate(options.scene, rows, size=size, seed=options.seed, out=path).close()
            for workers in (0, 2):
                rates = [
                    (rate(Plain(path), workers), rate(dolab.PairsDataset(path), workers))
                    for _ in range(options.rounds)
                ]
                plain, own = map(statistics.median, zip(*rates, strict=True))
                ratios = [ours / theirs for theirs, ours in rates]
                spread = f"{statistics.median(ratios):7.2f}  {min(ratios):.2f} to {max(ratios):.2f}"
                print(f"{size:4}{rows:8,}{workers:8}{plain:8,.0f}{own:8,.0f}{spread}", flush=True)


if __name__ == "__main__":
    main()
