import numpy as np
import pytest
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
