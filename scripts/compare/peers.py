"""Ask the other libraries for their decisions, each in a virtual environment of its own."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from joblib import Memory

from alphafair import AlphaFairError
from alphafair.cache import cache_folder

from .jobs import Answer

VERSIONS = {"fairlearn": "0.15.0", "OxonFair": "0.3", "error-parity": "0.3.12"}
# Each method's library, and its function in the worker.
METHODS = {
    "ThresholdOptimizer": ("fairlearn", "threshold_optimizer"),
    "ExponentiatedGradient": ("fairlearn", "exponentiated_gradient"),
    "OxonFair": ("OxonFair", "oxonfair"),
    "error-parity": ("error-parity", "error_parity"),
}
WORKER = Path(__file__).resolve().with_name("worker.py")


def cached(function: Any) -> Any:
    """``function``, with its results kept on disk under its code and its arguments."""
    return Memory(cache_folder() / "compare", verbose=0).cache(function)


def ask(method: str, questions: Sequence[dict[str, Any]]) -> list[Answer]:
    """A question holds the arguments of the method's function in the worker."""
    library, function = METHODS[method]
    code = VERSIONS[library], WORKER.read_bytes()
    return [Answer(*each) for each in cached(_answers)(library, function, questions, code)]


def _answers(
    library: str, function: str, questions: Sequence[dict[str, Any]], code: object
) -> list[tuple[Any, int, int]]:
    """``code`` is here for the cache, so that another worker or version is asked again."""
    with TemporaryDirectory() as folder:
        files = [Path(folder) / f"{number}.npz" for number in range(len(questions))]
        for file, question in zip(files, questions, strict=True):
            np.savez(file, **question)
        _run([interpreter(library), WORKER, function, folder], f"{library} failed")
        answers = [dict(np.load(file)) for file in files]
    return [(each["chances"], int(each["trees"]), int(each["leaves"])) for each in answers]


def interpreter(library: str) -> Path:
    folder = WORKER.parents[2] / f".venv-{library.lower()}"
    return folder / ("Scripts" if os.name == "nt" else "bin") / "python"


def install(python: str) -> None:
    """Build each peer's environment with ``python``, unless it is there."""
    for library, version in VERSIONS.items():
        requirement, folder = f"{library}=={version}", interpreter(library).parents[1]
        if not (folder / requirement).exists():
            print(f"Installing {requirement} in {folder}", file=sys.stderr)
            failure = (
                f"Cannot install {requirement}. error-parity's old numpy and cvxpy are built for "
                "Python 3.11, which --peer-python can name"
            )
            _run([python, "-m", "venv", "--clear", folder], failure)
            _run([interpreter(library), "-m", "pip", "install", requirement], failure)
            (folder / requirement).touch()


def _run(command: Sequence[str | Path], failure: str) -> None:
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise AlphaFairError(f"{failure}:\n{error}") from error
    except subprocess.CalledProcessError as error:
        ending = "\n".join(error.stderr.strip().splitlines()[-5:])
        raise AlphaFairError(f"{failure}:\n{ending}") from error
