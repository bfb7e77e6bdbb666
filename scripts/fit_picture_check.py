"""Fit the network that tells H&E from immunostains, photographs and noise.

    python scripts/fit_picture_check.py IMAGES PHOTOGRAPHS

IMAGES holds `idc/` with `idc-splits.csv`, `fields/ucsb/` and `cells/`. PHOTOGRAPHS is any folder of
ordinary JPEG pictures: the shipped weights saw those of OpenCV 4.6's documentation. Immunostains
are redrawn from the H&E, and noise is drawn. It takes about three minutes on one core.
"""

import argparse
import csv
import io
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from lobule.slides.opening import open_slide
from lobule.slides.phantom import write_phantom
from lobule.tissue.stain_classifier import PATCH_PX, WEIGHTS, Kind, network_inputs

VIEW_PX = 44
VIEWS = {
    Kind.H_AND_E: 26_000,
    Kind.BLURRED_H_AND_E: 4_000,
    Kind.IMMUNOSTAIN: 12_000,
    Kind.PHOTOGRAPH: 18_000,
    Kind.NOISE: 6_000,
}
STEPS, BATCH = 5000, 192
random = np.random.default_rng(0)


def spread(least, most):
    return float(np.exp(random.uniform(np.log(least), np.log(most))))


def one_of(items):
    return items[random.integers(len(items))]


def read_fields(paths, mpp):
    pictures = (Image.open(path).convert("RGB") for path in sorted(paths))
    return [(picture.reduce(round(1.5 / mpp)), mpp * round(1.5 / mpp)) for picture in pictures]


def read_tissue(images):
    """Sources of (picture, µm per pixel), each listed as often as it is to be drawn."""
    with (images / "idc-splits.csv").open() as file:
        patients = [row[0] for row in csv.reader(file) if {"train", "extra"} & set(row)]
    paths = sorted(path for name in patients for path in (images / "idc" / name).glob("*/*.png"))
    patches = (Image.open(path).convert("RGB") for path in paths[::2])
    idc = [(patch, 8) for patch in patches if patch.size == (50, 50)]
    ucsb = read_fields(images.glob("fields/ucsb/*/*/*.jpg"), 0.4)
    m2c = read_fields(images.glob("cells/m2c/train/*.jpg"), 0.5)
    tnbc = read_fields(images.glob("cells/tnbc/*.jpg"), 0.25)
    with tempfile.TemporaryDirectory() as folder:
        path = write_phantom(Path(folder) / "phantom.svs", 3000, 2250, mpp=2, seed=1)
        with open_slide(path) as slide:
            phantom = [(slide.display((400, 400, 2200, 1450), (2200, 1450)), 2)]
    return [idc] * 7 + [ucsb] * 3 + [m2c] * 3 + [tnbc, phantom]


def read_photographs(folder):
    pictures = [Image.open(path).convert("RGB") for path in sorted(folder.rglob("*.jpg"))]
    for picture in pictures:
        picture.thumbnail((800, 800))
    return [picture for picture in pictures if min(picture.size) >= 150]


def cut(picture, side):
    side = min(side, *picture.size)
    x, y = (random.uniform(0, length - side) for length in picture.size)
    how = one_of([Image.LANCZOS, Image.LANCZOS, Image.BILINEAR, Image.BOX])
    return np.asarray(picture.resize((VIEW_PX,) * 2, how, (x, y, x + side, y + side)), np.float32)


def density_of(rgb):
    return -np.log((rgb + 1) / 246)


def tissue_density(sources):
    while True:
        picture, mpp = one_of(one_of(sources))
        density = density_of(cut(picture, VIEW_PX * max(spread(2, 14) / mpp, 0.8)))
        if density[..., 1].std() > 0.04:
            return density


def restained(density):
    """Another laboratory's dyes, and its camera's idea of colour."""
    eosin = (density[..., 1:2] - density[..., :1]).clip(0)
    density = density + eosin * random.uniform(-0.5, 0.4) * np.array([0.1, 1, 0.35])
    density = density @ (np.eye(3) + random.normal(0, 0.07, (3, 3)))
    grey = density.mean(axis=2, keepdims=True)
    return (grey + (density - grey) * spread(0.55, 1.6)) * spread(0.4, 1.5)


def waves(slope, channels=1):
    per_px = np.hypot(np.fft.fftfreq(VIEW_PX)[:, None], np.fft.rfftfreq(VIEW_PX)).clip(0.015)
    white = np.fft.rfft2(random.normal(size=(channels, VIEW_PX, VIEW_PX)))
    field = np.moveaxis(np.fft.irfft2(white / per_px**slope), 0, 2)
    return field / field.std()


def immunostained(density):
    nuclei = density[..., :1].clip(0) / 0.65
    rest = (density[..., 1:2] - 0.5 * nuclei).clip(0)
    target = one_of([rest, rest, nuclei, nuclei**2 / (nuclei.max() + 0.01), 0 * rest])
    where = (waves(random.uniform(0.5, 2.5)) + random.uniform(-1, 2.5)).clip(0, 1)
    sky = one_of([0, random.random()])  # many counterstains are blued further than in H&E
    blue = np.array([0.70, 0.64, 0.29]) + sky * np.array([0.15, -0.15, -0.27])
    blue += random.normal(0, 0.03, 3)
    brown = np.array([0.30, 0.56, 0.78]) + random.normal(0, 0.04, 3)
    haze = one_of([0, random.uniform(0, 0.12)])
    counterstain = nuclei * spread(0.3, 1.2) + rest * random.uniform(0, 0.2)
    return counterstain * blue + (target * where * spread(0.3, 3.5) + haze) * brown


def photograph_density(photographs, sources):
    """Over half are recoloured, so that pink alone is never enough."""
    for _ in range(10):
        rgb = cut(one_of(photographs), VIEW_PX * spread(0.9, 6))
        if rgb[..., 1].std() > 10:
            break
    way = random.random()
    if way < 0.35:
        return density_of(rgb.clip(8))
    if way < 0.45:
        return density_of(rgb.clip(8)[..., random.permutation(3)])
    colours = 246 * np.exp(-restained(tissue_density(sources)).reshape(-1, 3)).clip(0, 1)
    if way < 0.7:
        share = random.uniform(0.3, 0.75)
        return density_of(rgb * (1 - share) + colours.mean(axis=0) * share)
    grey = rgb.mean(axis=2, keepdims=True) / 255
    dark, light = np.quantile(colours, [0.01, 0.97], axis=0)
    return density_of(dark * random.uniform(0.2, 1) * (1 - grey) + light * grey)


def noise_density(sources):
    tissue = restained(tissue_density(sources))
    way = random.random()
    if way < 0.12:  # tissue in grey, or in sepia or steel
        return tissue[..., 1:2] * (1 + random.normal(0, 0.12) * np.array([1, 0, -1]))
    mean = 246 * np.exp(-tissue.mean(axis=(0, 1))) if way < 0.85 else random.uniform(90, 200, 3)
    channels = one_of([1, 3])
    grain = waves(one_of([0, random.uniform(0, 1.6)]), channels)
    if random.random() < 0.2:
        grain = random.uniform(-1.7, 1.7, grain.shape)
    if channels == 1 and random.random() < 0.4:
        grain = grain * (255 - mean) / (255 - mean).mean().clip(1)
    return density_of((mean + spread(5, 60) * grain).clip(0, 255))


def photographed(density, blur_px):
    lamp = random.normal(0, 0.035, 3) + random.normal(0, 0.05) * np.array([1, 0, -1])
    density = density + lamp + one_of([0, 0, random.uniform(-0.1, 0.4)])
    if random.random() < 0.15:  # the section's edge
        density = np.where(waves(2.5) > random.uniform(0, 1), lamp / 3, density)
    rgb = 246 * np.exp(-density) + random.normal(0, spread(0.2, 2), (VIEW_PX, VIEW_PX, 1))
    picture = Image.fromarray(rgb.clip(0, 255).astype(np.uint8))
    picture = picture.filter(ImageFilter.GaussianBlur(blur_px)) if blur_px else picture
    if random.random() < 0.4:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(random.integers(55, 96)))
        picture = Image.open(file)
    return np.asarray(picture)


def draw(kind, sources, photographs):
    blur_px = one_of([0, 0, random.uniform(0.3, 1.25)])
    if kind == Kind.NOISE:
        return photographed(noise_density(sources), blur_px / 2)
    if kind == Kind.PHOTOGRAPH:
        return photographed(photograph_density(photographs, sources), blur_px / 2)
    if kind == Kind.IMMUNOSTAIN:
        return photographed(immunostained(tissue_density(sources)), blur_px)
    blur_px = spread(1.7, 6) if kind == Kind.BLURRED_H_AND_E else blur_px
    return photographed(restained(tissue_density(sources)), blur_px)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        widths = {"first": (3, 24), "second": (24, 32), "third": (32, 48)}
        self.layers = nn.ModuleDict(
            {
                name: nn.Sequential(nn.Conv2d(before, after, 3, 2), nn.BatchNorm2d(after))
                for name, (before, after) in widths.items()
            }
        )
        self.hidden, self.answer = nn.Linear(2 * 48 + 4, 64), nn.Linear(64, len(Kind))

    def forward(self, maps, overall):
        maps = maps.permute(0, 3, 1, 2)
        for layer in self.layers.values():
            maps = layer(maps).relu()
        features = torch.cat([maps.mean((2, 3)), maps.amax((2, 3)), overall], 1)
        return self.answer(self.hidden(features).relu())

    def weights(self):
        layers = {name: fuse_conv_bn_eval(*layer.eval()) for name, layer in self.layers.items()}
        fused = nn.ModuleDict(layers | {"hidden": self.hidden, "answer": self.answer})
        return {name: value.half().numpy() for name, value in fused.state_dict().items()}


def fit(views, kinds):
    torch.manual_seed(0)
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=STEPS)
    for step in range(1, STEPS + 1):
        chosen = random.integers(len(views), size=BATCH)
        x, y = random.integers(VIEW_PX - PATCH_PX + 1, size=2)
        patches = np.rot90(views[chosen, y : y + PATCH_PX, x : x + PATCH_PX], step, (1, 2))
        inputs = network_inputs(np.ascontiguousarray(patches[:, :: one_of([1, -1])]))
        logits = network(*map(torch.from_numpy, inputs))
        loss = nn.functional.cross_entropy(logits, torch.from_numpy(kinds[chosen]))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)
    return network


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("images", type=Path)
    parser.add_argument("photographs", type=Path)
    folders = parser.parse_args()
    sources, photographs = read_tissue(folders.images), read_photographs(folders.photographs)
    kinds = np.repeat(list(VIEWS), list(VIEWS.values()))
    views = np.stack([draw(kind, sources, photographs) for kind in kinds])
    print(f"{len(views):,} views, of {len(photographs)} photographs among others", flush=True)
    np.savez_compressed(WEIGHTS, **fit(views, kinds).weights())


if __name__ == "__main__":
    main()
