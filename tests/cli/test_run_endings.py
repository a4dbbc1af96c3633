"""A run that is stopped, or cannot write, says so and leaves no part of its output."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from experiment_runs import BARE, applicants, command, finished, on_file
from matplotlib.figure import Figure

from alphafair.errors import AlphaFairError
from alphafair.reports.style import save_figure
from alphafair.results import load_run


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


METHOD = """
class Mine:
    randomised = uses_features = False
    def {}(self, *arguments): sys.exit(0)
    def {}(self, *arguments): pass
"""
MINE = ("+baselines.mine._target_=leaving.Mine", "baselines.select=mine")
EXITS = {
    "import": ("sys.exit(0)", MINE),
    "constructor": (METHOD.format("__init__", "fit"), MINE),
    "fit": (METHOD.format("fit", "__init__"), MINE),
    "dataset": ("def load(**keys): sys.exit(0)", ("dataset._target_=leaving.load",)),
}


@pytest.mark.parametrize(("source", "overrides"), EXITS.values(), ids=list(EXITS))
def test_an_exit_in_own_code_is_no_success(tmp_path, monkeypatch, capsys, source, overrides):
    monkeypatch.chdir(tmp_path)
    Path("leaving.py").write_text(f"import sys\n{source}")
    assert command(*BARE, *overrides, "output=run") == 2
    assert "leaving.py, line" in capsys.readouterr().err
    assert not Path("run").exists()


def terminate(*arguments, **keywords):
    signal.raise_signal(signal.SIGTERM)


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_sigterm_while_the_config_is_read_is_no_mistake(tmp_path):
    with mock.patch("alphafair.experiment.config.plan._resolved", terminate):
        assert command(*BARE, f"output={tmp_path}/run") == 143


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    return finished(tmp_path_factory.mktemp("earlier"), *BARE, "seed=2").folder


@pytest.mark.parametrize(("stop", "code"), [(terminate, 143), (fill_the_disk, 2)])
def test_saving_that_is_cut_short_changes_no_file(tmp_path, earlier, stop, code):
    def copy(source, target):
        return stop() if source.name == "summary.csv" else target.write_bytes(source.read_bytes())

    before = files_in(shutil.copytree(earlier, tmp_path / "old"))
    with mock.patch("shutil.copyfile", copy):
        for name in ("old", "new"):
            assert command(*BARE, "overwrite=true", f"output={tmp_path / name}") == code
    assert files_in(tmp_path / "old") == before and not (tmp_path / "new").exists()


def test_a_run_on_data_that_has_since_changed_is_kept(tmp_path):
    bare = ("blackbox.calibration_folds=0", "baselines=none", "wrapper.iterations=1")
    first = finished(tmp_path / "run", *on_file(applicants(100), tmp_path / "a.csv"), *bare)
    finished(tmp_path / "run", *on_file(applicants(120), tmp_path / "a.csv"), *bare)
    (kept,) = first.folder.glob("earlier-*.zip")
    shutil.unpack_archive(kept, tmp_path / "kept")
    assert load_run(tmp_path / "kept").metrics.equals(first.metrics)


def test_a_figure_that_cannot_be_written_is_one_line(tmp_path):
    resource = pytest.importorskip("resource")
    figure, limits = Figure(), resource.getrlimit(resource.RLIMIT_FSIZE)
    figure.subplots().plot(range(9))
    save_figure(figure, tmp_path / "whole.pdf")  # so that no import happens under the limit
    with pytest.raises(AlphaFairError, match="Cannot write"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
            save_figure(figure, tmp_path / "cut.pdf")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("flag", ["--info", "--cfg=job"])
def test_a_reader_that_leaves_gets_no_traceback(flag):
    reading, writing = os.pipe()
    os.close(reading)
    program = "import sys; from alphafair.cli.main import main; sys.exit(main())"
    arguments = [sys.executable, "-c", program, "run", flag]
    ended = subprocess.run(arguments, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (ended.returncode, ended.stderr) == (141, b"")
