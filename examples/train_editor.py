"""Train a small diffusion model to draw the pendulum's counterfactuals, and score it with `dolab.edit`.

    pip install '.[t2i]'
    python examples/train_editor.py runs/editor

It is sized for one core of a CPU. With a GPU, raise the numbers below. A second call reuses the weights.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from diffusers import DDIMScheduler, UNet2DModel
from torch import nn
from torch.nn import functional

import dolab

PICTURES = {"size": 96, "style": "flat", "parameters": {"appearance": False}}
TRAINING_ROWS = 2500  # of which 40% are support rows, and only those are trained on
TEST_ROWS = 40
ASKED = {"limit": TEST_ROWS, "levels": "implicit"}  # it reads no words, so one level is enough
UPDATES, BATCH = 1500, 8
PATCH = 6  # pixels along the side of one position of the network
WIDTHS = (32, 40, 48)
BUMPS = torch.linspace(-2, 2, 16)  # a value is told by its nearness to each, in standard deviations
# Two denoising steps: a sketch from almost pure noise, then a sharper picture.
SCHEDULER = DDIMScheduler(2, trained_betas=[0.95, 0.998], prediction_type="sample", clip_sample=False)


class Network(nn.Module):
    """Denoises the after picture, given the before picture and the value that one variable is set to."""

    def __init__(self, support):
        super().__init__()
        self.variables = [variable.name for variable in support.variables]
        rows = torch.utils.data.default_collate([support[row] for row in range(len(support))])
        self.rows = rows["before_image"], rows["after_image"], rows["target"], rows["after_values"]
        # Pictures are taken less the background, and values less their mean.
        self.background = rows["before_image"].median(0).values
        self.spread, self.mean = torch.std_mean(rows["after_values"], 0)
        side, width = PICTURES["size"] // PATCH, WIDTHS[0]
        self.to_patches = nn.Conv2d(6, width, PATCH, PATCH)
        self.to_pixels = nn.ConvTranspose2d(width, 3, PATCH, PATCH)
        nn.init.zeros_(self.to_pixels.weight)
        self.places = nn.Parameter(0.1 * torch.randn(1, width, side, side))
        self.embed = nn.Linear(len(self.variables) * len(BUMPS), 4 * width)
        self.unet = UNet2DModel(
            in_channels=width,
            out_channels=width,
            block_out_channels=WIDTHS,
            down_block_types=["DownBlock2D"] * len(WIDTHS),
            up_block_types=["UpBlock2D"] * len(WIDTHS),
            layers_per_block=1,
            norm_num_groups=8,
            class_embed_type="identity",
            resnet_time_scale_shift="scale_shift",
        )

    def forward(self, noisy, before, step, target, value):
        scaled = (value - self.mean[target]) / self.spread[target]
        bumps = torch.exp(-((scaled[:, None] - BUMPS) ** 2) / 0.2)
        by_target = functional.one_hot(target, len(self.variables))[:, :, None] * bumps[:, None]
        signal = SCHEDULER.alphas_cumprod[step].sqrt().view(-1, 1, 1, 1)
        pictures = torch.cat([signal * noisy, 2 * (before - self.background)], 1)
        patches = self.to_patches(pictures) + self.places
        return self.to_pixels(self.unet(patches, step, 3 * self.embed(by_target.flatten(1))).sample)


def train(network):
    optimizer = torch.optim.AdamW(network.parameters(), betas=(0.9, 0.99), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, UPDATES, pct_start=0.1)
    for update in range(UPDATES):
        chosen = torch.randint(len(network.rows[0]), (BATCH,))
        before, after, target, values = (column[chosen] for column in network.rows)
        clean, step = 2 * (after - network.background), (torch.rand(BATCH) < 0.75).long()
        noisy = SCHEDULER.add_noise(clean, torch.randn_like(clean), step)
        loss = functional.mse_loss(network(noisy, before, step, target, values[range(BATCH), target]), clean)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if update % 100 == 0:
            print(f"update {update}: loss {loss.item():.4f}", flush=True)


def editor_of(network):
    @torch.no_grad()
    def edit(image, prompt, seed, intervention):
        ((name, value),) = intervention.items()
        before = torch.tensor(np.asarray(image)).permute(2, 0, 1)[None] / 255
        condition = torch.tensor([network.variables.index(name)]), torch.tensor([value])
        sample = torch.randn(before.shape, generator=torch.Generator().manual_seed(seed))
        SCHEDULER.set_timesteps(2)
        for step in SCHEDULER.timesteps:
            sample = SCHEDULER.step(network(sample, before, step[None], *condition), step, sample).prev_sample
        return (sample[0] / 2 + network.background).clamp(0, 1).permute(1, 2, 0).numpy()

    return edit


def main(folder):
    training = dolab.generate(
        "pendulum", n=TRAINING_ROWS, seed=1, out=folder / "training.h5", force=True, **PICTURES
    )
    test = dolab.generate("pendulum", n=2 * TEST_ROWS, seed=2, out=folder / "test.h5", force=True, **PICTURES)
    torch.manual_seed(0)
    network, weights = Network(dolab.PairsDataset(training, "support")), folder / "weights.pt"
    if not weights.exists():
        train(network)
        torch.save(network.state_dict(), weights)
    network.load_state_dict(torch.load(weights))
    run = dolab.edit(test, editor_of(network.eval()), folder / "run", name="small UNet", **ASKED)
    print(f"To see its pictures, run: dolab report {run.folder} -o {folder / 'report.html'}")
    for result in run.summary["results"]:
        scores = ", ".join(f"{name} {score['value']:.0%}" for name, score in result["metrics"].items())
        print(f"{result['level']}: {scores}, {result['unreadable']} of {result['n']} unreadable")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
