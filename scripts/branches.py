"""List the solver branches that no golden vector reaches, and search for cases that do.

    python scripts/branches.py fx2               # exits 1 if a branch is missed
    python scripts/branches.py fx2 --search 3000 # adds what it finds to vectors/fx2/branches.json

After a search, `fxsvd vectors regen` fills in the expected values.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

import click
import coverage
import numpy as np

from fxsvd.exact.settings import NATIVE, REFERENCE, settings

ROOT = Path(__file__).resolve().parents[1]
SOLVERS = {
    "fx1": ("rules.py", "orthonormal.py", "chebyshev.py", "*/*.py", "../../solvers/driver.py"),
    "fx2": ("*.py", "eigen/extreme.py", "eigen/pairs.py", "eigen/signed.py"),
}
ITERATING = ("svd", "top_svd", "eigsh", "lobpcg", "block.orthonormalized", "block.triangle")

Arc = tuple[str, int, int]


def files_of(profile: str) -> list[str]:
    folder = ROOT / "fxsvd/profiles" / profile
    return sorted(str(path.resolve()) for name in SOLVERS[profile] for path in folder.glob(name))


def meter(profile: str) -> coverage.Coverage:
    included = files_of(profile)
    return coverage.Coverage(data_file=None, branch=True, include=included, config_file=False)


def missed(profile: str, measured: coverage.Coverage) -> set[Arc]:
    """Each branch that was not taken, as a file, a line and the line that it leads to."""
    with tempfile.TemporaryDirectory() as folder:
        measured.json_report(files_of(profile), outfile=str(report := Path(folder, "report.json")))
        files = json.loads(report.read_bytes())["files"]
    return {
        (str(Path(name).resolve()), start, end)
        for name, found in files.items()
        for start, end in found["missing_branches"]
    }


def unreached(profile: str) -> set[Arc]:
    """What the vectors miss on the reference back end, where kernels run as Python."""
    with settings(backend=REFERENCE), (measured := meter(profile)).collect():
        from fxsvd.golden.replay import run_case
        from fxsvd.golden.suites import read_suites

        for suite in read_suites(ROOT / "vectors", f"{profile}/"):
            for name, case in suite.cases():
                if case["operation"] in ITERATING:
                    run_case(name, case)
    return missed(profile, measured)


def hard_spectrum(rng: random.Random, count: int) -> list[int]:
    """Values in units, in runs that are tied, clustered, flat or steep, with cliffs between."""
    level, values = 2 ** rng.choice([62.5, 32, rng.uniform(4, 62)]), []
    while len(values) < count:
        ratio = rng.choice([1, 1 - 2 ** -rng.uniform(2, 45), 2 ** -rng.uniform(0.1, 8)])
        for _ in range(rng.choice([1, 2, rng.randint(1, count)])):
            values.append(int(level))
            level *= ratio
        level *= rng.choice([1 - 2 ** -rng.uniform(1, 35), 2 ** -rng.uniform(0, 30)])
    return values[:count]


def candidate(profile: str, longest: int, seed: int) -> dict:
    from fxsvd import FxArray
    from fxsvd.golden.values import encoded

    rng = random.Random(seed)
    n, k = rng.randint(longest // 4, longest), rng.randint(1, rng.choice([3, 10, 10, 30]))
    values = encoded(FxArray.from_scaled(np.array(hard_spectrum(rng, n))))
    shape, seeds = [n + rng.choice([0, 3, 2 * n]), n], list(range(rng.choice([0, 4, 4])))
    matrix = {"make": "spectrum", "shape": shape, "seeds": seeds, "values": values}
    operation = rng.choice(["svd"] * 7 + ["lobpcg"] * (profile == "fx1"))
    if operation == "lobpcg":
        matrix = {"make": "mirrored", "of": matrix | {"shape": [n, n], "seeds": [0, 0, 1, 1]}}
    stored = {"make": rng.choice(["dense", "sparse"]), "of": matrix}
    # A multiple by 1 is no stored matrix, so it iterates however small it is.
    given = {"matrix": {"make": "scaled", "factor": 1, "of": stored}, "k": k}
    given["iters"] = rng.choice([1, 30, 30, 30])
    case = {"id": f"seed-{seed}", "comment": "", "operation": operation}
    return case | {"input": given | {"trace": True}}


def search(profile: str, wanted: set[Arc], longest: int, seeds: range) -> None:
    from fxsvd.golden.replay import run_case
    from fxsvd.golden.suites import read_suites

    (suite,) = read_suites(ROOT / "vectors", f"{profile}/branches/")
    for case in (candidate(profile, longest, seed) for seed in seeds):
        with settings(backend=NATIVE), (measured := meter(profile)).collect():
            run_case(f"{suite.name}/{case['id']}", case)
        data = measured.get_data()
        taken = {(name, *arc) for name in files_of(profile) for arc in data.arcs(name) or ()}
        if reached := wanted & taken:
            wanted -= reached
            where = ", ".join(sorted({Path(name).stem for name, *_ in reached}))
            suite.document["cases"].append(case | {"comment": f"A rare branch in {where}."})
            suite.path.write_bytes(suite.text().encode())
            print(f"added {case['id']} for {where}", flush=True)
        if not wanted:
            return


@click.command(help=__doc__)
@click.argument("profile", type=click.Choice(list(SOLVERS)))
@click.option("--search", "tries", default=0, help="Try this many random hard spectra.")
@click.option("--first-seed", default=0)
@click.option("--longest", default=44, help="The most values, up to 200. Restarts need some 150.")
def main(profile: str, tries: int, first_seed: int, longest: int) -> None:
    if (wanted := unreached(profile)) and tries:
        search(profile, wanted, longest, range(first_seed, first_seed + tries))
    for name, start, end in sorted(wanted):
        print(f"{Path(name).relative_to(ROOT)}: line {start} never leads to {end}")
    print(f"{len(wanted)} branches are not taken")
    sys.exit(bool(wanted))


if __name__ == "__main__":
    main()
