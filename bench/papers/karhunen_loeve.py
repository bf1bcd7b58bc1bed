"""Repeat Lê, Lê and Lưu (2010) on the Karhunen–Loève transform: colour, irises and eigenfaces.

    python bench/papers/karhunen_loeve.py [--out FOLDER] [--quick]

The eyes are generated, so the iris figures say nothing of accuracy on real ones.
"""

import argparse
import io

import eigenfaces_rates
import numpy as np
from common import (
    CREDITS,
    Array,
    load_orl,
    load_photographs,
    make_parser,
    mean_and_spread,
    print_table,
    save_plot,
    subplots,
)
from PIL import Image
from scipy import ndimage

from pcacore.image import (
    ColorKLT,
    compare_color_spaces,
    compress,
    iris_code,
    iris_distance,
    unwrap_iris,
)

EYE_SIZE, IRIS_RADIUS = 280, 120
BLOCK_DEGREES = 360 * 16 / 1400
# The tilt in degrees, and the error of the given circles in pixels.
CONDITIONS = {
    "upright": (0, 0),
    "tilted by two blocks (8.2°)": (2 * BLOCK_DEGREES, 0),
    "tilted by 1½ blocks (6.2°)": (1.5 * BLOCK_DEGREES, 0),
    "upright, circles 2 pixels off": (0, 2),
    "tilted by 1½ blocks, circles 2 pixels off": (1.5 * BLOCK_DEGREES, 2),
}


def report_colour(arguments: argparse.Namespace) -> None:
    photographs = load_photographs()
    comparisons = {name: compare_color_spaces(image) for name, image in photographs.items()}
    headings = ["photograph", "RGB", "HSI", "KL", "DCT", "DEST"]
    print_table(
        "Mean absolute correlation between channels",
        headings,
        [[name, *(s.correlation for s in spaces.values())] for name, spaces in comparisons.items()],
    )
    print_table(
        "Each channel's share of the energy, in percent",
        headings,
        [
            [name, *(" / ".join(f"{100 * e:.1f}" for e in s.energy) for s in spaces.values())]
            for name, spaces in comparisons.items()
        ],
    )
    print(CREDITS["colour"], end="\n\n")

    figure, grid = subplots(len(photographs), 5, figsize=(13, 7.5))
    for row, (name, image) in zip(grid, photographs.items(), strict=True):
        model = ColorKLT(2).fit(image)
        rebuilt = model.inverse_transform(model.transform(image)).clip(0, 255) / 255
        channels = np.moveaxis(ColorKLT().fit_transform(image), -1, 0)
        titles = [name, "KL 1", "KL 2", "KL 3", "from KL 1 and 2"]
        for axes, picture, title in zip(row, [image, *channels, rebuilt], titles, strict=True):
            axes.imshow(picture, cmap="gray")
            axes.set_title(title)
            axes.set_axis_off()
    figure.supxlabel(CREDITS["colour"], fontsize="small")
    save_plot(figure, arguments, "colour-klt")


def report_compression(arguments: argparse.Namespace) -> None:
    faces, rows = load_orl()[0], []
    settings = [(10, 0.1), (50, 0.1), (50, 1), (100, 1), (200, 0.1)]
    for count, loss in settings[:2] if arguments.quick else settings:
        result = compress(faces, count, loss=loss)
        rows.append([f"`compress(faces, {count}, loss={loss})`", result.nbytes, result.psnr])
    for quality in (1, 5, 20):
        files = [io.BytesIO() for _ in faces]
        for face, file in zip(faces, files, strict=True):
            Image.fromarray(face).save(file, "JPEG", quality=quality, optimize=True)
        size = sum(file.tell() for file in files)
        error = np.mean(np.square(np.array([Image.open(file) for file in files], float) - faces))
        rows.append([f"a JPEG file each, quality {quality}", size, 10 * np.log10(255**2 / error)])
    print_table(
        f"Compressing ORL's {faces.nbytes:,} bytes (not in the paper)",
        ["method", "bytes", "ratio", "PSNR, dB"],
        [[name, f"{n:,}", f"{faces.nbytes / n:.1f}", f"{psnr:.2f}"] for name, n, psnr in rows],
    )
    print(CREDITS["orl"], end="\n\n")


def iris_texture(rng: np.random.Generator) -> Array:
    """One person's iris by radius and angle: fine radial fibres over coarser blotches."""
    layers = [
        ndimage.gaussian_filter(rng.standard_normal((80, 720)), sigma, mode=("reflect", "wrap"))
        for sigma in ((4, 1.5), (3, 6))
    ]
    return sum(layer / layer.std() for layer in layers)


def photograph(texture: Array, tilt: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """Draw an eye with its own pupil size, exposure and noise. Return it and its two circles."""
    x, y = EYE_SIZE / 2 + rng.uniform(-5, 5, 2)
    pupil = rng.uniform(30, 50)
    rows, columns = np.mgrid[:EYE_SIZE, :EYE_SIZE]
    outward = (np.hypot(columns - x, y - rows) - pupil) / (IRIS_RADIUS - pupil)
    turns = (np.degrees(np.arctan2(y - rows, columns - x)) - tilt) / 360
    where = [outward * (texture.shape[0] - 1), turns * texture.shape[1]]
    iris = 110 + 18 * ndimage.map_coordinates(texture, where, order=1, mode="grid-wrap")
    eye = np.select([outward < 0, outward > 1], [20, 200], iris)
    eye = ndimage.gaussian_filter(eye, 0.7) * rng.uniform(0.7, 1.2) + rng.normal(0, 3, eye.shape)
    return eye.clip(0, 255).astype(np.uint8), np.array([[x, y, pupil], [x, y, IRIS_RADIUS]])


def strip_of(texture: Array, tilt: float, error: float, rng: np.random.Generator) -> Array:
    eye, circles = photograph(texture, tilt, rng)
    direction = rng.uniform(0, 2 * np.pi)
    return unwrap_iris(
        eye, *(circles + error * np.array([np.cos(direction), np.sin(direction), 0]))
    )


def report_iris(arguments: argparse.Namespace) -> None:
    rng, people = np.random.default_rng(0), 8 if arguments.quick else 40
    textures = [iris_texture(rng) for _ in range(people)]
    gallery = np.stack([iris_code(strip_of(texture, 0, 0, rng)) for texture in textures])
    print_table(
        "The iris code",
        ["", "paper", "pcacore"],
        [["blocks", 1044, 4 * gallery.shape[1]], ["bytes", 261, gallery[0].nbytes]],
    )
    own, rows = np.eye(people, dtype=bool), []
    figure, panels = subplots(3, 1, figsize=(9, 8), height_ratios=[2, 1, 2])
    bins = np.linspace(0, 0.45, 91)
    for name, (tilt, error) in CONDITIONS.items():
        probes = np.stack([iris_code(strip_of(texture, tilt, error, rng)) for texture in textures])
        table = iris_distance(probes, gallery)
        same, others = table[own], table[~own]
        right = np.mean(table.argmin(axis=1) == np.arange(people))
        accepted = np.mean(same < others.min())
        rows.append([name, mean_and_spread(same), mean_and_spread(others), right, accepted])
        panels[2].hist(same, bins, density=True, histtype="step", label=name)
    print_table(
        f"Iris distances on {people} generated eyes (the paper gives no accuracy)",
        ["second image", "same eye", "other eyes", "nearest is right", "below every other pair"],
        rows,
    )
    panels[2].hist(others, bins, density=True, color="0.7", label="other eyes")
    panels[2].set(xlabel="iris distance", ylabel="density")
    figure.legend(loc="outside lower center", ncols=3, fontsize="small")
    eye, circles = photograph(textures[0], 0, rng)
    pictures = {"a generated eye": eye, "its strip": unwrap_iris(eye, *circles)}
    for axes, (title, picture) in zip(panels, pictures.items(), strict=False):
        axes.imshow(picture, cmap="gray")
        axes.set_title(title)
    save_plot(figure, arguments, "iris-code")


if __name__ == "__main__":
    options = make_parser(__doc__).parse_args()
    report_colour(options)
    report_compression(options)
    report_iris(options)
    eigenfaces_rates.report(options)
