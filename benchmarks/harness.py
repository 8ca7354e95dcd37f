"""Timing, peak memory and the table that every benchmark prints."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"

# A child's peak starts from its parent's, so a small interpreter stands between the two.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


def seconds(job: Callable[[], object], repeats: int = 3) -> float:
    """The best wall time of ``repeats`` runs, so that compiling and noise drop out."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*arguments: object, repeats: int = 2) -> tuple[float, float]:
    """The best wall time, and its peak memory in MB, of ``python ARGUMENTS`` in a new process."""
    line = [sys.executable, "-c", _MEASURE, sys.executable, *map(str, arguments)]
    runs = [subprocess.run(line, capture_output=True, text=True) for _ in range(repeats)]
    if runs[-1].returncode:
        raise SystemExit(runs[-1].stderr)
    wall, megabytes = min(tuple(map(float, run.stdout.split())) for run in runs)
    return wall, megabytes


def command(*arguments: object, repeats: int = 2) -> tuple[float, float]:
    """As `process`, for ``mesolith ARGUMENTS``."""
    return process("-m", "mesolith", *arguments, repeats=repeats)


def row(job: str, wall: float, megabytes: float | None = None, remark: str = "") -> None:
    """Print one line of the table."""
    memory = "" if megabytes is None else f"{megabytes:.0f} MB"
    print(f"{job:<66} {wall:9.3f} s {memory:>9}  {remark}".rstrip(), flush=True)
