"""Build an sdist of the last commit, build abi3 wheels from it, and test each one installed.

    python tools/wheels.py [linux] [arm] [windows] [--out dist] [--work FOLDER] [--brief]

It runs on x86-64 Linux. docs/platforms.md lists what it needs.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.11", "3.12", "3.13")
# What an emulator has time for: every kernel against its reference, on a few examples each.
KERNEL_TESTS = ("-m", "hypothesis", "--hypothesis-profile=brief")


@dataclass(frozen=True)
class Target:
    """A platform: its names in conda, Python and wheels, and how to cross-compile for it."""

    conda: str
    python: str
    tag: str
    system: str = "linux"
    cpu: str = "x86_64"
    triplet: str = ""


LINUX = Target("linux-64", "linux-x86_64", "manylinux_2_28_x86_64")
ARM = Target(
    "linux-aarch64",
    "linux-aarch64",
    "manylinux_2_28_aarch64",
    "linux",
    "aarch64",
    "aarch64-linux-gnu",
)
WINDOWS = Target("win-64", "win-amd64", "win_amd64", "windows", "x86_64", "x86_64-w64-mingw32")


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> None:
    print("+", *command, flush=True)
    # Python under Wine starts only if its streams are pipes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=cwd, env=os.environ | variables, **pipes) as process:
        for line in process.stdout:
            print(line.decode(errors="replace").rstrip(), flush=True)
    if process.returncode:
        raise SystemExit(f"that failed with status {process.returncode}")


def only(folder: Path, pattern: str) -> Path:
    (path,) = folder.glob(pattern)
    return path


class Workshop:
    """The sdist, its tests, and the interpreters, all in a folder away from the checkout."""

    def __init__(self, folder: Path, out: Path, brief: bool) -> None:
        self.folder, self.out, self.brief = folder, out, brief
        run(sys.executable, "-m", "build", "--sdist", "--outdir", self.fresh("sdist"), ROOT)
        self.sdist = Path(shutil.copy(only(folder / "sdist", "*.tar.gz"), out))
        with tarfile.open(self.sdist) as archive:
            archive.extractall(self.fresh("source"), filter="data")
        self.source = only(folder / "source", "*")
        # Without the package's own folder, the tests can only import the installed wheel.
        shutil.rmtree(self.source / "pcacore")

    def fresh(self, name: str) -> Path:
        shutil.rmtree(self.folder / name, ignore_errors=True)
        (self.folder / name).mkdir(parents=True)
        return self.folder / name

    def python(self, target: Target, version: str = PYTHONS[0]) -> Path:
        """Return the prefix of conda-forge's Python for a platform."""
        prefix = self.folder / f"python-{version}-{target.conda}"
        if not prefix.exists():
            options = "-qy", "-p", prefix, "--platform", target.conda, "-c", "conda-forge"
            run("micromamba", "create", *options, f"python={version}")
        return prefix

    def build(self, target: Target) -> Path:
        """Build and audit a wheel."""
        built, settings = self.fresh("built"), []
        if target.triplet:
            settings = [f"-Csetup-args={option}" for option in self.cross_options(target)]
        pip = sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-cache-dir"
        run(*pip, "-w", built, *settings, self.sdist, _PYTHON_HOST_PLATFORM=target.python)
        wheel = only(built, "*.whl")
        if target.system == "linux":
            repaired = self.fresh("repaired")
            run("auditwheel", "repair", "--plat", "auto", "-w", repaired, wheel)
            wheel = only(repaired, "*.whl")
            # auditwheel finds the oldest glibc that will do. NumPy and SciPy need 2.28 anyway.
            if int(wheel.name.split("manylinux_2_")[1].split("_")[0]) > 28:
                raise SystemExit(f"{wheel.name} needs a glibc newer than 2.28")
            run(
                sys.executable,
                "-m",
                "wheel",
                "tags",
                "--remove",
                "--platform-tag",
                target.tag,
                wheel,
            )
            wheel = only(repaired, "*.whl")
        run("abi3audit", "--strict", wheel)
        return Path(shutil.copy(wheel, self.out))

    def cross_options(self, target: Target) -> list[str]:
        """Describe the other platform's compiler and Python to Meson, which need not run it."""
        prefix, windows = self.python(target), target.system == "windows"
        machine, details = self.folder / "cross.ini", self.folder / "build-details.json"
        machine.write_text(
            f"[binaries]\nc = '{target.triplet}-gcc'\nstrip = '{target.triplet}-strip'\n"
            "cython = 'cython'\n"
            f"[host_machine]\nsystem = '{target.system}'\ncpu_family = '{target.cpu}'\n"
            f"cpu = '{target.cpu}'\nendian = 'little'\n"
        )
        suffix, library = (".pyd" if windows else ".abi3.so"), str(prefix / "python3.dll")
        headers = prefix / ("include" if windows else f"include/python{PYTHONS[0]}")
        libraries = {"dynamic": library, "dynamic-stableabi": library} if windows else {}
        description = {
            "schema_version": "1.0",
            "base_prefix": str(prefix),
            "platform": target.python,
            "language": {"version": PYTHONS[0]},
            "implementation": {"name": "cpython"},
            "abi": {"flags": [], "extension_suffix": suffix, "stable_abi_suffix": suffix},
            "libpython": {"link_extensions": windows, **libraries},
            "c_api": {"headers": str(headers)},
        }
        details.write_text(json.dumps(description))
        return [f"--cross-file={machine}", f"-Dpython.build_config={details}"]

    def install(self, wheel: Path, target: Target, version: str, pins: Sequence[str] = ()) -> Path:
        """Install a wheel and its test extra into a platform's Python, and return the prefix."""
        prefix = self.python(target, version)
        site = prefix / ("Lib" if target is WINDOWS else f"lib/python{version}") / "site-packages"
        shutil.rmtree(site)
        tags = {target.tag.replace("2_28", glibc) for glibc in ("2_17", "2_24", "2_27", "2_28")}
        tags.add(target.tag.replace("manylinux_2_28", "manylinux2014"))
        options = [f"--platform={tag}" for tag in sorted(tags)] + [f"--python-version={version}"]
        # pip reads markers for this machine, so it would leave out what pytest needs on Windows.
        extra = ["colorama"] if target is WINDOWS else []
        pip = sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--only-binary=:all:"
        run(*pip, "--target", site, *options, f"{wheel}[test]", *pins, *extra)
        return prefix

    def test(
        self, python: Sequence[str | Path], isa: str | None = None, whole: bool = False
    ) -> None:
        """Check which instruction set gets chosen, and run all the tests or the kernels'."""
        report = "import pcacore, numpy, scipy; print(pcacore.info())"
        report += "; print('NumPy', numpy.__version__, 'SciPy', scipy.__version__)"
        check = f"; assert pcacore.info().isa == {isa!r}" if isa else ""
        run(*python, "-c", report + check, cwd=self.source)
        tests = () if whole and not self.brief else KERNEL_TESTS
        if isa and isa != "portable":
            tests += ("-k", "not portable")
        run(*python, "-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, cwd=self.source)


def oldest_pins() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    return [requirement.replace(">=", "==") + ".*" for requirement in project["dependencies"]]


def linux(shop: Workshop) -> None:
    wheel = shop.build(LINUX)
    shop.test([shop.install(wheel, LINUX, PYTHONS[0], oldest_pins()) / "bin/python"], whole=True)
    for version in reversed(PYTHONS):
        shop.test([shop.install(wheel, LINUX, version) / "bin/python"], whole=True)
    for cpu, isa in (("Nehalem", "portable"), ("Haswell", "avx2")):
        shop.test(["qemu-x86_64", "-cpu", cpu, shop.python(LINUX) / "bin/python"], isa)


def arm(shop: Workshop) -> None:
    python = shop.install(shop.build(ARM), ARM, PYTHONS[0]) / "bin/python"
    for cpu, isa in (("cortex-a53", "neon"), ("neoverse-n1", "neondot")):
        shop.test(["qemu-aarch64", "-L", f"/usr/{ARM.triplet}", "-cpu", cpu, python], isa)


def windows(shop: Workshop) -> None:
    python = shop.install(shop.build(WINDOWS), WINDOWS, PYTHONS[0]) / "python.exe"
    wine = "env", f"WINEPREFIX={shop.folder / 'wine'}", "WINEDEBUG=-all"
    run(*wine, "wine", "winecfg", "-v", "win10")
    # Wine's own C runtime lacks functions that NumPy needs, so it gets the one beside Python.
    wine += ("WINEDLLOVERRIDES=ucrtbase=n,b",)
    # A Dask cluster waits for a clock with coarse ticks, which Wine's never shows.
    wine += ("PYTEST_ADDOPTS=--deselect tests/test_dask.py::test_on_a_cluster",)
    shop.test([*wine, "wine", python], whole=True)


def main() -> None:
    platforms = {"linux": linux, "arm": arm, "windows": windows}
    parser = argparse.ArgumentParser(description=(__doc__ or "").partition("\n")[0])
    parser.add_argument("platforms", nargs="*", help="linux, arm or windows (default: all)")
    parser.add_argument("--out", type=Path, default=ROOT / "dist", help="where the files go")
    parser.add_argument("--work", type=Path, help="a folder to keep the interpreters in")
    parser.add_argument("--brief", action="store_true", help="run only the kernel tests")
    arguments = parser.parse_args()
    if unknown := set(arguments.platforms) - set(platforms):
        parser.error(f"no such platform: {', '.join(unknown)}")
    arguments.out.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as temporary:
        folder = (arguments.work or Path(temporary)).resolve()
        shop = Workshop(folder, arguments.out.resolve(), arguments.brief)
        for name in arguments.platforms or platforms:
            platforms[name](shop)


if __name__ == "__main__":
    main()
