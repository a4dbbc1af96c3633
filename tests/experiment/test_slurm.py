"""Sweeps on a real Slurm cluster of one node, which these tests start on 127.0.0.1."""

import os
import re
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import PIPE

import pytest
from experiment_runs import GERMAN

from alphafair.results import find_runs

PROGRAMS = ("munged", "slurmctld", "slurmd", "sbatch")
pytestmark = pytest.mark.skipif(
    os.environ.get("ALPHAFAIR_TEST_SLURM") != "1"
    or not all(map(shutil.which, PROGRAMS))
    or os.getuid() != 0,
    reason="starts daemons: needs ALPHAFAIR_TEST_SLURM=1, Slurm's and MUNGE's programs, and root",
)

CONFIG = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
KillWait=1
MaxArraySize=3
NodeName={host} NodeAddr=127.0.0.1 CPUs=3
PartitionName=all Nodes={host} Default=YES State=UP
"""

# Unless its fate is none, the method notes its job's number and waits to be stopped.
METHOD = """
import os, pathlib, time

class Waiting:
    randomised = uses_features = False

    def __init__(self, fate):
        self.fate = fate

    def fit(self, rows, labels):
        if not self.fate.startswith("none"):
            job = "{SLURM_ARRAY_JOB_ID}_{SLURM_ARRAY_TASK_ID}".format_map(os.environ)
            pathlib.Path(f"{self.fate}.job").write_text(job)
            time.sleep(150)
        return lambda new: new.scores
"""


def until(found, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := found()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return result


def read(name):
    return Path(name).read_text() if Path(name).exists() else ""


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def ask(*command):
    return subprocess.run(command, capture_output=True, text=True).stdout


@pytest.fixture(scope="module")
def cluster():
    with ExitStack() as stack:
        # Not below pytest's folder, which MUNGE finds too private for its socket.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        home.chmod(0o755)
        (home / "key").write_bytes(secrets.token_bytes(64))
        (home / "key").chmod(0o600)
        host, ports = socket.gethostname().partition(".")[0], (free_port(), free_port())
        (home / "slurm.conf").write_text(CONFIG.format(host=host, home=home, ports=ports))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("SLURM_CONF", f"{home}/slurm.conf")

        def start(*command):
            log = stack.enter_context((home / f"{command[0]}.out").open("w"))
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)

        files = {"key-file": "key", "socket": "munge.socket", "pid-file": "m.pid", "seed-file": "s"}
        start("munged", "-F", *(f"--{option}={home / name}" for option, name in files.items()))
        until((home / "munge.socket").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        until(lambda: "idle" in ask("sinfo", "--noheader"))
        yield
        ask("scancel", "--me")
        until(lambda: not ask("squeue", "--noheader"))


@contextmanager
def sweep(*overrides):
    command = [sys.executable, "-m", "alphafair", "run", "-m", "hydra/launcher=submitit_slurm"]
    command += [*GERMAN, "output=runs", *overrides]
    with subprocess.Popen(command, stdout=PIPE, stderr=PIPE, text=True) as running:
        try:
            yield running
        finally:
            running.kill()


def test_each_lost_job_has_its_own_reason_and_the_rest_are_awaited(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("configs/baselines").mkdir(parents=True)
    Path("configs/waiting.py").write_text(METHOD)
    Path("configs/baselines/mine.yaml").write_text("mine: {_target_: waiting.Waiting, fate: none}")
    fates = "baselines.mine.fate=cancelled,late,none,none_either"
    short = ("hydra.sweeper.max_batch_size=3", "hydra.launcher.timeout_min=10")
    with sweep("-cd", "configs", "baselines=mine", fates, *short) as run:
        jobs = {fate: until(lambda: read(f"{fate}.job")) for fate in ("cancelled", "late")}  # noqa: B023
        ask("scancel", jobs["cancelled"])
        # The signal that Slurm sends shortly before a job's time is up.
        ask("scancel", "--signal=USR2", jobs["late"])
        printed, errors = run.communicate(timeout=150)
    assert run.returncode == 1, errors
    assert "2 of 4 runs finished" in printed and len(find_runs("runs")) == 2
    assert re.search(r"fate=cancelled: Job \S+ was cancelled", errors)
    assert re.search(r"fate=late: .* time limit. Raise hydra.launcher.timeout_min", errors)
    assert "Traceback" not in errors and "was cancelled" in read("runs/errors.log")
    assert "JobState=FAILED" in ask("scontrol", "show", "job", jobs["late"])
    sent = [path.read_bytes() for path in Path("runs").rglob("*_submitted.pkl")]
    assert [b"none_either" in content for content in sent].count(True) == 1


def test_a_refused_sweep_is_one_line(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with sweep("seed=1,2", "hydra.launcher.partition=absent") as run:
        errors = run.communicate(timeout=150)[1]
    assert (run.returncode, errors.count("\n")) == (2, 1)
    assert "invalid partition" in errors.lower()
