"""Show that the golden vectors give one digest however and wherever fxsvd runs.

Run it with a Python that has fxsvd installed. It builds the other environments in a temporary
folder, and installs the checkout in them as a wheel.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import click

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
OLDEST_MINOR, NEWEST_MINOR = int(PROJECT["requires-python"].removeprefix(">=3.")), 15
VERSIONS = (
    "import platform as p; from importlib.metadata import version as v; print(p.machine(), "
    "'Python', p.python_version(), *(f'{n} {v(n)}' for n in ('numpy', 'numba', 'scipy', 'click')))"
)

Command = list[str | Path]


class Setup(NamedTuple):
    python: Callable[[Path], Command]
    """Given an empty folder, makes whatever is needed and says how to start Python."""
    variables: dict[str, str]


def run(*command: str | Path, **options) -> str:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise ChildProcessError(done.stderr.strip() or done.stdout.strip())
    return done.stdout.strip()


def this_python(_: Path) -> Command:
    return [sys.executable]


def find_python(minors: range) -> str:
    """The first of these versions that is on the path or under pyenv."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    for minor in minors:
        own = sys.executable if sys.version_info.minor == minor else None
        installed = sorted(pyenv.glob(f"versions/3.{minor}.*/bin/python"))
        for found in filter(None, [own, *installed, shutil.which(f"python3.{minor}")]):
            if subprocess.run([found, "-V"], capture_output=True).returncode == 0:
                return str(found)
    raise ChildProcessError(f"Python 3.{minors[0]} is not here; name one with --oldest or --newest")


def environment(python: str | None, minors: range, pins: list[str], folder: Path) -> Command:
    run(python or find_python(minors), "-m", "venv", folder / "env")
    inner = folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    run(inner, "-m", "pip", "install", "--no-compile", "--only-binary=:all:", ROOT, *pins)
    return [inner]


def emulated_python(folder: Path) -> Command:
    """conda-forge's aarch64 Python and C library, with aarch64 wheels, under qemu-user."""
    prefix, version = folder / "env", "3.12"
    create = "micromamba create --yes --override-channels -c conda-forge --platform linux-aarch64"
    packages = f"python={version}", "sysroot_linux-aarch64>=2.28"
    run(*create.split(), "-p", prefix, *packages, env=os.environ | {"CONDA_OVERRIDE_GLIBC": "2.28"})
    install = f"-m pip install --no-compile --only-binary=:all: --python-version={version}"
    platforms = (f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_27", "_2_28"))
    target = prefix / f"lib/python{version}/site-packages"
    run(sys.executable, *install.split(), *platforms, "--target", target, ROOT)
    sysroot, libraries = prefix / "aarch64-conda-linux-gnu/sysroot", prefix / "lib"
    qemu = [
        "qemu-aarch64",
        "-cpu",
        "neoverse-n1",
        "-L",
        sysroot,
        "-E",
        f"LD_LIBRARY_PATH={libraries}",
    ]
    return [*qemu, prefix / f"bin/python{version}"]


def setups(oldest: str | None, newest: str | None) -> dict[str, Setup]:
    """The slowest come first, so that they run side by side."""
    minors = range(NEWEST_MINOR, OLDEST_MINOR - 1, -1)
    lower_bounds = [needed.replace(">=", "==") for needed in PROJECT["dependencies"]]
    return {
        "aarch64": Setup(emulated_python, {}),
        "oldest": Setup(partial(environment, oldest, minors[-1:], lower_bounds), {}),
        "newest": Setup(partial(environment, newest, minors, []), {}),
        "generic-cpu": Setup(
            this_python, {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": "cache"}
        ),
        "reference": Setup(this_python, {"FXSVD_BACKEND": "reference"}),
        **{f"threads-{n}": Setup(this_python, {"FXSVD_THREADS": str(n)}) for n in (1, 2, 5)},
    }


def digest_under(name: str, setup: Setup) -> str | None:
    """Check the vectors from an empty folder, print the outcome, and give the digest."""
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("FXSVD_")}
    variables = inherited | {"FXSVD_BACKEND": "native"} | setup.variables
    with tempfile.TemporaryDirectory() as folder:
        try:
            python = partial(run, *setup.python(Path(folder)), cwd=folder, env=variables)
            versions, report = python("-c", VERSIONS), python("-m", "fxsvd", "vectors", "check")
        except OSError as error:
            click.echo(f"{name:<12} FAILED: {error}")
            return None
    (digest,) = re.findall(r"^digest (\w+)$", report, re.MULTILINE)
    click.echo(f"{name:<12} {digest[:16]}  {versions}")
    return digest


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(setups(None, None))))
@click.option("--slow", is_flag=True, help="Add aarch64. It needs qemu-user and micromamba.")
@click.option("--oldest", metavar="PYTHON", help="The Python for the lowest dependencies.")
@click.option("--newest", metavar="PYTHON", help="The Python for the latest dependencies.")
@click.option("--jobs", default=2, type=click.IntRange(1), help="How many runs go side by side.")
def main(
    names: tuple[str, ...], slow: bool, oldest: str | None, newest: str | None, jobs: int
) -> None:
    known = setups(oldest, newest)
    usual = names or [name for name in known if name != "aarch64"]
    chosen = {name: known[name] for name in (["aarch64"] if slow else []) + list(usual)}
    with ThreadPoolExecutor(jobs) as pool:
        digests = set(pool.map(digest_under, chosen, chosen.values()))
    if None in digests or len(digests) > 1:
        raise click.ClickException("the runs do not all give the recorded bits")
    click.echo(f"all {len(chosen)} runs give {digests.pop()}")


if __name__ == "__main__":
    main()
