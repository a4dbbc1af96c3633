import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in ("alphafair", "conf"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    return next((source / "dist").glob("*.whl"))


def test_the_wheel_holds_every_file(wheel):
    expected = {
        f"{packaged}/{path.relative_to(ROOT / name).as_posix()}"
        for name, packaged in (("alphafair", "alphafair"), ("conf", "alphafair/conf"))
        for path in (ROOT / name).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }
    assert "alphafair/py.typed" in expected
    assert expected - set(zipfile.ZipFile(wheel).namelist()) == set()


def test_the_wheel_runs_outside_the_checkout(wheel, tmp_path):
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    # -S skips the editable install's hook, which would hide a file that the wheel lacks.
    libraries = [folder for folder in sys.path if folder.endswith("-packages")]
    search = os.pathsep.join([str(tmp_path / "site"), *libraries])
    command = [sys.executable, "-S", "-m", "alphafair", "run", "folds=2", "n_jobs=1", "output=run"]
    command += ["blackbox.n_estimators=8", "blackbox.calibration_folds=2", "wrapper.iterations=4"]
    subprocess.run(command, cwd=tmp_path, env={**os.environ, "PYTHONPATH": search}, check=True)
    summary = pd.read_csv(tmp_path / "run" / "summary.csv", index_col="method")
    assert summary.cvar["audacious"] < summary.cvar["blackbox"]


@pytest.mark.parametrize("command", ["", "run", "plot", "audit", "fit", "apply", "explain"])
def test_help_loads_no_heavy_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "alphafair", *command.split(), "--help"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "usage: alphafair" in done.stdout
    assert not imported & {"numpy", "pandas", "hydra", "matplotlib"}
