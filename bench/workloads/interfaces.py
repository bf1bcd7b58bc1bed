"""The scikit-learn adapters against their namesakes, and commands against short scripts."""

import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from data import Array, generated_matrix
from harness import Call, Contest, Contestant, Verdict
from pca_checks import FitReference, check_array, peer_tolerance

from .draw import Draw, stored_as
from .pca import Drawn, judged_fit

# What a user would write in place of each command. They print the first variance, or the name.
FIT_SCRIPT = """
import pickle, numpy as np
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
model = PCA({k}, svd_solver="{solver}")
scores = model.fit_transform(np.load("rows.npy"))
pickle.dump(model, open("peer.pickle", "wb"))
np.savetxt("peer.csv", scores, delimiter=",")
figure = Figure(layout="constrained")
left, right = figure.subplots(1, 2)
left.bar(range({k}), model.explained_variance_ratio_)
right.scatter(scores[:, 0], scores[:, 1])
figure.savefig("peer.png")
"""
IDENTIFY_SCRIPT = """
import pathlib, numpy as np
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
files = sorted(pathlib.Path("people").glob("*/*.png"))
rows = np.stack([np.asarray(Image.open(file)).ravel() for file in files])
model = make_pipeline(PCA(min(50, len(rows) - 1), svd_solver="full"), KNeighborsClassifier(1))
model.fit(rows, [file.parent.name for file in files])
print(model.predict(np.asarray(Image.open("probe.png")).reshape(1, -1))[0])
"""


def adapter(draw: Draw) -> Drawn:
    """``fit_transform`` of an estimator, against scikit-learn's with each of its solvers."""
    name = draw.one_of(["PCA", "PCA", "TruncatedSVD", "IncrementalPCA", "KNeighborsTransformer"])
    recipe = draw.matrix(2e9)
    if name in ("KNeighborsTransformer", "IncrementalPCA"):
        recipe = replace(recipe, n=min(recipe.n, 10_000), d=min(recipe.d, 500))
    k = draw.size(1, min(recipe.n - 1, 50)) if "Neighbors" in name else draw.count(recipe)

    def contest() -> Contest:
        matrix, most = recipe.make(), min(recipe.n, recipe.d)
        check = (
            _neighbour_check(matrix, k) if "Neighbors" in name else _score_check(matrix, k, name)
        )
        settings: list[dict[str, Any]] = [{}]
        if name == "PCA":
            solvers = (
                ["full"] + ["covariance_eigh"] * (recipe.d <= 2000) + ["arpack"] * (20 * k < most)
            )
            settings += [{"svd_solver": solver} for solver in solvers]
        elif name == "TruncatedSVD" and k < most:
            settings.append({"algorithm": "arpack"})

        def prepare(module: str, **options: Any) -> Call:
            options["n_neighbors" if "Neighbors" in name else "n_components"] = k
            return partial(getattr(import_module(module), name)(**options).fit_transform, matrix)

        home = "sklearn.neighbors" if "Neighbors" in name else "sklearn.decomposition"
        # No batch size makes IncrementalPCA exact, short of one batch.
        settings += [{"batch_size": recipe.n}] * (name == "IncrementalPCA")
        return Contest(
            judged_fit(prepare("pcacore.sklearn"), check),
            [
                Contestant(
                    f"scikit-learn {options or ''}", partial(prepare, home, **options), check
                )
                for options in settings
            ],
        )

    return f"{name}.fit_transform {recipe}, k={k}", contest


def _score_check(matrix: Array, k: int, name: str) -> Any:
    rows = matrix.astype(float)
    if name != "TruncatedSVD":
        rows -= rows.mean(axis=0)
    expected = np.linalg.eigvalsh(rows @ rows.T if len(rows) < rows.shape[1] else rows.T @ rows)
    compare = partial(FitReference.compare, expected[::-1][:k], matrix)
    return lambda scores: compare(np.square(scores, dtype=float).sum(axis=0))


def _neighbour_check(matrix: Array, k: int) -> Any:
    expected = np.sort(cdist(matrix[:8], matrix))[:, k] + 1

    def check(graph: Any) -> Verdict:
        return check_array(expected, peer_tolerance(matrix), graph[:8].toarray().max(axis=1) + 1)

    return check


def command(draw: Draw) -> Drawn:
    """A whole process, from start to exit."""
    if draw.rng.random() < 0.5:
        people, side = draw.size(3, 200), draw.size(24, 128)
        return f"identify, {people} people, {side}x{side}", partial(_identify_contest, people, side)
    recipe = replace(draw.matrix(2e9), layout="C")
    k = draw.size(2, min(recipe.n, recipe.d, 20))
    return f"fit {recipe}, k={k}", partial(_fit_contest, recipe, k)


def _process(folder: Any, *arguments: str) -> Call:
    command = [sys.executable, "-P", *arguments]
    return lambda: subprocess.run(command, cwd=folder.name, capture_output=True, check=True).stdout


def _fit_contest(recipe: Any, k: int) -> Contest:
    folder, matrix = tempfile.TemporaryDirectory(), recipe.make()
    np.save(Path(folder.name, "rows.npy"), matrix)
    check = _score_check(matrix, k, "PCA")

    def scores_in(pattern: str, header: int) -> Verdict:
        (file,) = Path(folder.name).rglob(pattern)
        return check(np.loadtxt(file, delimiter=",", skiprows=header, usecols=range(-k, 0)))

    script = FIT_SCRIPT.format(k=k, solver="covariance_eigh" if recipe.d < recipe.n else "full")
    ours = partial(
        _process, folder, "-m", "pcacore", "fit", "rows.npy", f"-k{k}", "--scores=csv", "--force"
    )
    return Contest(
        Contestant("pcacore", ours, lambda _: scores_in("*scores.csv", 1)),
        [
            Contestant(
                "script",
                partial(_process, folder, "-c", script),
                lambda _: scores_in("peer.csv", 0),
            )
        ],
    )


def _identify_contest(people: int, side: int) -> Contest:
    from PIL import Image

    folder, rng = tempfile.TemporaryDirectory(), np.random.default_rng(0)
    for person, face in enumerate(generated_matrix(people, side * side, "float64")):
        home = Path(folder.name, "people", f"person{person}_")
        home.mkdir(parents=True)
        files = [home / f"{shot}.png" for shot in range(5)] + [home.parents[1] / "probe.png"]
        for file in files:
            shot = stored_as(face + 0.1 * rng.standard_normal(side * side), "uint8")
            Image.fromarray(shot.reshape(side, side)).save(file)

    def check(output: bytes) -> Verdict:
        return Verdict(float(f"person{people - 1}_".encode() not in output), 0.0)

    ours = partial(_process, folder, "-m", "pcacore", "identify", "people", "probe.png")
    return Contest(
        Contestant("pcacore", ours, check),
        [Contestant("script", partial(_process, folder, "-c", IDENTIFY_SCRIPT), check)],
    )
