"""Run a deck in CalculiX, and read what it prints. The examples share this."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np


def run(deck: Path) -> str:
    """Solve ``NAME.inp`` in its own folder, and return the text of ``NAME.dat``."""
    if shutil.which("ccx") is None:
        raise SystemExit("This example needs CalculiX's ccx: Debian's package is calculix-ccx.")
    done = subprocess.run(["ccx", deck.stem], cwd=deck.parent, capture_output=True, text=True)
    if done.returncode or "*ERROR" in done.stdout or "Job finished" not in done.stdout:
        raise RuntimeError(f"CalculiX failed on {deck}:\n{done.stdout[-2000:]}")
    return deck.with_suffix(".dat").read_text()


def reaction(deck: Path) -> np.ndarray:
    """The total force (x, y, z) in N, or the heat flow in mW, on the set LOADED."""
    return np.array(re.findall(r"total .*\n\s*\n(.*)", run(deck))[-1].split(), float)
