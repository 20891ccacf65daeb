"""What the command adds to reading a file and calling the library, in time and in memory.

    python benchmarks/command.py [--rows 1000000] [--part help|fit|predict|drift|memory|first]...

Each figure is of a whole process. The peer is a script that reads the same CSV with Polars and
makes the same calls: fit and save, or load, predict and write. Only the command scores its model.
`first` starts from an empty cache of kernels, as after installing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

COMMAND = [sys.executable, "-m", "adastack"]
FIT_SCRIPT = """
import adastack, polars as pl
X = pl.read_csv("table.csv")
y = X.drop_in_place("y")
adastack.save(adastack.AdaBoostClassifier(random_state=0).fit(X, y), "peer.adastack")
"""
PREDICT_SCRIPT = """
import adastack, polars as pl
labels = adastack.load("model.adastack").predict(pl.read_csv("table.csv"))
pl.DataFrame({"y": labels}).write_csv("peer.csv")
"""
DRIFT_SCRIPT = """
import adastack, polars as pl
from adastack import explain
X = pl.read_csv("table.csv").drop("y")
print(explain.drift(adastack.load("model.adastack"), X))
"""
FIT = [*COMMAND, "fit", "--target", "y", "--model", "adaboost"]
PREDICT = [*COMMAND, "predict", "model.adastack", "--output", "out.csv"]
DRIFT = [*COMMAND, "drift", "model.adastack"]
PARTS = ["help", "fit", "predict", "drift", "memory", "first"]


def write_tables(n_rows):
    import polars as pl
    from common import classification

    X, y = classification(n_rows, 28)
    table = pl.DataFrame(X).with_columns(y=y)
    table.write_csv("table.csv")
    table.head(2_000).write_csv("small.csv")


def repeat_rows(times):
    header, _, body = Path("table.csv").read_bytes().partition(b"\n")
    with Path("long.csv").open("wb") as file:
        file.writelines([header + b"\n", *[body] * times])


def apart(function, *arguments):
    """A child's peak memory starts from its parent's, so this process must stay small."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(function, *arguments).result()


def measure(line):
    """Seconds and peak megabytes."""
    start = time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(line)}")
    return time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def compare(name, line, script, repeats):
    pairs = [(measure(line), measure([sys.executable, "-c", script])) for _ in range(repeats)]
    ours, peer = map(min, zip(*pairs, strict=True))
    print(
        f"{name}: {ours[0]:.2f} s, script {peer[0]:.2f} s, {ours[0] - peer[0]:+.2f} s, "
        f"{ours[0] / peer[0]:.2f}x; {ours[1]:,.0f} MB, script {peer[1]:,.0f} MB",
        flush=True,
    )


def first_runs():
    for model in "adaboost", "auto":
        os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=Path.cwd())
        lines = [*FIT, "--model", model], PREDICT
        fit, predict = (measure([*line, "small.csv"])[0] for line in lines)
        print(f"{model}: first fit: {fit:.1f} s; first predict: {predict:.1f} s", flush=True)
    os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=Path.cwd())
    print(f"warmup: {measure([*COMMAND, 'warmup'])[0]:.1f} s")


def main(n_rows, parts, repeats):
    if "help" in parts:
        print(f"--help: {min(measure([*COMMAND, 'fit', '--help'])[0] for _ in range(5)):.2f} s")
    if parts == ["help"]:
        return
    apart(write_tables, n_rows)
    measure([*FIT, "small.csv"])  # compiles the kernels, and leaves a model
    if "fit" in parts:
        compare("fit", [*FIT, "table.csv"], FIT_SCRIPT, repeats)
    if "predict" in parts:
        compare("predict", [*PREDICT, "table.csv"], PREDICT_SCRIPT, repeats)
    if "drift" in parts:
        compare("drift", [*DRIFT, "table.csv"], DRIFT_SCRIPT, repeats)
    if "memory" in parts:
        apart(repeat_rows, 10)
        for name, line in ("predict", PREDICT), ("drift", DRIFT):
            once, tenfold = (measure([*line, table])[1] for table in ("table.csv", "long.csv"))
            print(f"{name}: {once:,.0f} MB; at ten times the rows {tenfold:,.0f} MB")
    if "first" in parts:
        first_runs()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--part", action="append", choices=PARTS)
    parser.add_argument("--repeats", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(options.rows, options.part or PARTS, options.repeats)
