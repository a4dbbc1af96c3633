"""Ask the other libraries for their decisions, each in a virtual environment of its own."""

import hashlib
import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from alphafair.arrays import Array, Floats
from alphafair.cache import cache_folder
from alphafair.errors import AlphaFairError
from alphafair.experiment.memo import Memo
from alphafair.experiment.scoring import ScoredFold, groups_of, labels_of

PEERS = {"fairlearn": "0.15.0", "OxonFair": "0.3", "error-parity": "0.3.12"}
WORKER = Path(__file__).resolve().with_name("compare_worker.py")

Setting = tuple[str, float]  # a criterion and a tolerance


def ask(peer: str, folds: Sequence[ScoredFold], settings: Sequence[Setting], python: str) -> Floats:
    """Each setting's chances of a positive decision, for the folds' test rows end to end.

    An answer is kept under the checksum of the question, so new scores ask again.
    """
    question = pose(folds, settings)
    checksum = hashlib.sha256(WORKER.read_bytes())
    for array in question.values():
        checksum.update(array.tobytes())

    def answer() -> Floats:
        with tempfile.TemporaryDirectory() as folder:
            asked, answered = Path(folder) / "question.npz", Path(folder) / "answer.npy"
            np.savez(asked, allow_pickle=False, **question)
            _run([environment(peer, python), WORKER, peer, asked, answered], f"{peer} failed")
            return np.asarray(np.load(answered))

    memo = Memo(cache_folder(), (peer, PEERS[peer], checksum.hexdigest()))
    return memo.remember("peers", answer)


def pose(folds: Sequence[ScoredFold], settings: Sequence[Setting]) -> dict[str, Array]:
    """The arrays that a peer is given. The test rows' labels are not among them."""
    criteria, tolerances = zip(*settings, strict=True)
    question = {"criteria": np.array(criteria), "tolerances": np.array(tolerances)}
    parts = {"fitting": [fold.wrapper for fold in folds], "test": [fold.test for fold in folds]}
    for part, rows in parts.items():
        question[f"{part}_folds"] = np.repeat(range(len(rows)), [len(r.scores) for r in rows])
        question[f"{part}_scores"] = np.concatenate([r.scores for r in rows])
        question[f"{part}_groups"] = np.concatenate([groups_of(r) for r in rows], dtype=np.int64)
    question["fitting_labels"] = np.concatenate([labels_of(fold.wrapper) for fold in folds])
    return question


def environment(peer: str, python: str) -> Path:
    """The interpreter of the peer's environment, which ``python`` builds if need be."""
    folder = WORKER.parents[1] / f".venv-{peer.lower()}"
    interpreter = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    requirement = f"{peer}=={PEERS[peer]}"
    finished = folder / requirement
    with Memo(cache_folder(), (str(folder),)).lock("peers"):
        if not finished.exists():
            print(f"Installing {requirement} in {folder}", flush=True)
            failure = (
                f"Cannot install {requirement}. error-parity's old numpy and cvxpy are built for "
                "Python 3.11, which --peer-python can name"
            )
            _run([python, "-m", "venv", "--clear", folder], failure)
            _run([interpreter, "-m", "pip", "install", "--no-compile", requirement], failure)
            finished.touch()
    return interpreter


def _run(command: Sequence[str | Path], failure: str) -> None:
    try:
        subprocess.run(command, check=True, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise AlphaFairError(f"{failure}:\n{error}") from error
    except subprocess.CalledProcessError as error:
        ending = "\n".join(error.stderr.strip().splitlines()[-5:])
        raise AlphaFairError(f"{failure}:\n{ending}") from error
