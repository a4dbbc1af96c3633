import subprocess
import sys

import numpy as np
import pytest
from experiment_runs import QUICK, finished
from sklearn.neural_network import MLPClassifier

from alphafair.experiment.memo import Memo


class InterruptedNetwork(MLPClassifier):
    def _backprop(self, *arguments):
        raise KeyboardInterrupt


def test_a_network_that_swallows_ctrl_c_is_not_cached_half_trained(tmp_path):
    memo, rows = Memo(tmp_path, ("key",)), np.arange(20.0)[:, None]
    with pytest.raises(KeyboardInterrupt):
        memo.remember("blackbox", lambda: InterruptedNetwork().fit(rows, rows[:, 0] > 9))
    assert memo.remember("blackbox", lambda: "trained anew") == "trained anew"


def test_a_cached_run_gives_the_same_metrics_without_importing_scikit_learn(tmp_path):
    keys = (*QUICK, "dataset.rows=600", "wrapper.iterations=3")
    first = finished(tmp_path / "first", *keys).folder / "metrics.csv"
    code = "from alphafair.cli.main import *; sys.exit(main() or 'sklearn' in sys.modules)"
    again = [sys.executable, "-c", code, "run", *keys, f"output={tmp_path / 'again'}"]
    subprocess.run(again, check=True)
    assert (tmp_path / "again" / "metrics.csv").read_bytes() == first.read_bytes()
