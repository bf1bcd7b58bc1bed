"""Small generated stand-ins for the files that the manual's examples read."""

import numpy as np
from PIL import Image


def portraits(people, poses):
    """Return (people, poses, 56, 46) bytes: a common pattern, a person's own, and noise."""
    rng = np.random.default_rng(0)
    common = rng.uniform(60, 190, (7, 6))
    coarse = common + rng.normal(0, 15, (people, 1, 7, 6)) + rng.normal(0, 3, (people, poses, 7, 6))
    pixels = coarse.repeat(8, axis=2).repeat(8, axis=3)[..., :46]
    return (pixels + rng.normal(0, 2, pixels.shape)).clip(0, 255).astype(np.uint8)


def write_orl(folder):
    for person, images in enumerate(portraits(12, 10), 1):
        (folder / f"s{person}").mkdir(parents=True)
        for pose, image in enumerate(images, 1):
            Image.fromarray(image).save(folder / f"s{person}" / f"{pose}.pgm")


def write_yale(folder):
    folder.mkdir()
    for person, images in enumerate(portraits(3, 2), 1):
        for mood, image in zip(["happy", "sad"], images, strict=True):
            Image.fromarray(image).save(folder / f"subject{person:02}.{mood}", "GIF")


# A page's folder gets those that its examples name.
SAMPLES = {"orl": write_orl, "yalefaces": write_yale}
