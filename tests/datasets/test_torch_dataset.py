import shutil

import h5py
import numpy as np
import pytest
import torch

import dolab
from dolab.datasets import torch_dataset


def as_stored(image):
    return (image * 255).round().byte().movedim(-3, -1).numpy()


def test_an_item_is_its_row(data):
    pairs, dataset = dolab.open_pairs(data("pendulum")), dolab.PairsDataset(data("pendulum"), split="query")
    assert len(dataset) == 24
    for item, position in zip(dataset, pairs.positions("query"), strict=True):
        pair = pairs[position]
        assert (item["index"], dataset.variables[item["target"]].name) == (pair.index, pair.target)
        for side, view in (("before", pair.before), ("after", pair.after)):
            assert np.array_equal(as_stored(item[f"{side}_image"]), view.image)
            assert item[f"{side}_values"].tolist() == pytest.approx(list(view.values.values()))
            labels = [
                each.labels[at] for each, at in zip(dataset.variables, item[f"{side}_labels"], strict=True)
            ]
            assert labels == list(view.labels.values())
        assert np.array_equal(item["graph"], pairs.graph)


def test_episodes_of_different_sizes_share_a_batch(data):
    pairs = dolab.open_pairs(data("rewired"))
    (batch,) = torch.utils.data.DataLoader(dolab.PairsDataset(pairs), batch_size=40)
    assert len(set(batch["present"].sum(1).tolist())) > 1
    for row, pair in enumerate(pairs):
        shown = batch["evidence_order"][row] >= 0
        assert [pairs.names[at] for at in batch["evidence_order"][row][shown]] == [
            each.name for each in pair.evidence
        ]
        assert np.array_equal(
            as_stored(batch["evidence_images"][row][shown]), [each.image for each in pair.evidence]
        )
        assert {(pairs.names[i], pairs.names[j]) for i, j in batch["graph"][row].nonzero()} == set(pair.edges)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_give_the_same_rows(start, data):
    dataset = dolab.PairsDataset(data("flow"))
    expected = torch.utils.data.default_collate(list(dataset))  # which leaves the file open in this process
    loader = torch.utils.data.DataLoader(dataset, batch_size=4, num_workers=2, multiprocessing_context=start)
    batches = list(loader)
    for key, value in expected.items():
        assert torch.equal(torch.cat([batch[key] for batch in batches]), value), key


def test_a_transform_gets_each_image(data):
    item = dolab.PairsDataset(data("rewired"), transform=lambda image: image.size)[-1]
    assert item["before_image"] == item["after_image"] == item["evidence_images"][0] == (96, 96)


def test_an_unknown_split_names_the_known_ones(data):
    with pytest.raises(dolab.InputError, match="support, query"):
        dolab.PairsDataset(data("flow"), split="train")


@pytest.mark.parametrize("threads", [1, 2])
def test_a_shuffled_batch_holds_its_items_even_in_a_repacked_file(data, tmp_path, monkeypatch, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    monkeypatch.setattr(torch_dataset, "THREADED_BYTES", 0)
    with h5py.File(shutil.copy(data("flow"), tmp_path / "repacked.h5"), "r+") as file:
        for name in ("before/image", "after/labels"):
            file.create_dataset(name, data=file.pop(name)[()], compression="lzf")
    order, pairs = [31, 2, 2, 17], dolab.open_pairs(data("flow"))
    for path in (data("flow"), tmp_path / "repacked.h5"):
        (batch,) = torch.utils.data.DataLoader(dolab.PairsDataset(path), batch_sampler=[order])
        assert np.array_equal(batch["after_labels"], pairs.read("after/labels")[order])
        pixels = torch.from_numpy(pairs.read("before/image")[order])
        assert torch.equal(batch["before_image"], pixels.permute(0, 3, 1, 2) / 255)


def test_a_batch_with_a_changed_pixel_is_refused(data, tmp_path):
    with h5py.File(shutil.copy(data("flow"), tmp_path / "a.h5"), "r+") as file:
        file["after/image"][7, 0, 0, 0] ^= 1
    with pytest.raises(dolab.InputError, match="row 7 do not match"):
        list(torch.utils.data.DataLoader(dolab.PairsDataset(tmp_path / "a.h5"), batch_size=16, shuffle=True))


def test_a_loader_goes_through_a_subclass(data):
    class Targets(dolab.PairsDataset):
        def __getitem__(self, item):
            return super().__getitem__(item)["target"]

    (batch,) = torch.utils.data.DataLoader(Targets(data("flow")), batch_size=40)
    assert np.array_equal(batch, dolab.open_pairs(data("flow")).read("target"))


def flip_one(items):
    items[1]["before_image"] = items[1]["before_image"].flip(-1)
    return items


def transpose_in_place(items):
    for item in items:
        item["before_image"].transpose_(1, 2)
    return items


@pytest.mark.parametrize("change", [list, lambda x: x[::-1], lambda x: x[:2], flip_one, transpose_in_place])
def test_a_batch_holds_its_items_as_a_collate_function_left_them(data, change):
    items = change(dolab.PairsDataset(data("pendulum")).__getitems__([3, 0, 7]))
    batch = torch.utils.data.default_collate(items)
    assert type(batch) is dict and batch.keys() == items[0].keys()
    for key, whole in batch.items():
        assert torch.equal(whole, torch.stack([item[key] for item in items]))
    assert (batch["before_image"].data_ptr() == items[0]["before_image"].data_ptr()) == (change is list)
