"""Runs as jobs of submitit, on Slurm or on this machine.

Hydra's own launcher gives up on every result when one job is lost. This takes the same settings,
and waits for each job.
"""

import atexit
import io
import os
import pickle
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from alphafair.errors import AlphaFairError
from alphafair.experiment.memo import code_digests
from alphafair.experiment.runner import Outcome, attempt
from alphafair.experiment.spec import Spec

# submitit wants any other setting of Slurm's with "slurm_" before it.
_COMMON_SETTINGS = (
    *("timeout_min", "cpus_per_task", "gpus_per_node", "tasks_per_node"),
    *("mem_gb", "nodes", "name", "stderr_to_stdout"),
)
_TIME_LIMIT = "reached its time limit. Raise hydra.launcher.timeout_min, now {timeout_min}"
_ENDINGS = {
    "CANCELLED": "was cancelled",
    "TIMEOUT": _TIME_LIMIT,
    "OUT_OF_MEMORY": "ran out of memory. Raise hydra.launcher.mem_gb",
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "lost its node",
    "DEADLINE": "missed its deadline",
    "FAILED": "failed before it could report",
    "GONE": "ended before it could report",
}
_LONGEST_PAUSE = 30.0


class _Task:
    """One run. It is unpickled only once the job can import the user's modules."""

    def __call__(self, pickled: bytes, folders: list[str], variables: dict[str, str]) -> Outcome:
        sys.path += [folder for folder in folders if folder not in sys.path]
        os.environ.update(variables)
        spec = pickle.loads(pickled)
        # The user may have edited their code while the job was in the queue.
        code = code_digests(spec.config, spec.baselines, spec.own_folders)
        outcome = attempt(replace(spec, code=code))
        if outcome.failure:
            print(outcome.failure, file=sys.stderr)  # noqa: T201
            # After submitit has saved the outcome, so that Slurm records a failure too.
            atexit.register(os._exit, 1)
        return outcome

    def checkpoint(self, *arguments: Any) -> Any:
        """With this method, submitit queues a job again that was preempted."""
        return import_module("submitit").helpers.DelayedSubmission(self, *arguments)


def submit(
    specs: dict[int, Spec], launcher: dict[str, Any], variables: dict[str, str]
) -> Iterator[tuple[int, Outcome]]:
    """Submit one array, and yield each run's number and outcome as it ends."""
    on_slurm = launcher["_target_"].endswith("SlurmLauncher")
    submitit = import_module("submitit")
    try:
        executor = _executor(submitit, dict(launcher), on_slurm)
        # submitit would print a refusal as well as raise it.
        with redirect_stderr(io.StringIO()), executor.batch():
            waiting = {
                number: executor.submit(_Task(), pickle.dumps(spec), sys.path, variables)
                for number, spec in specs.items()
            }
    except RuntimeError as error:
        cause = " ".join(str(error).split())
        raise AlphaFairError(f"The jobs could not be submitted: {cause}") from error
    pause = 0.5
    while waiting:
        time.sleep(pause := min(pause * 1.2, _LONGEST_PAUSE))
        states = _slurm_states(list(waiting.values())) if on_slurm else {}
        for number, job in list(waiting.items()):
            state = states.get(job.job_id) if on_slurm else "GONE" if job.done() else None
            if job.paths.result_pickle.exists() or state in _ENDINGS:
                del waiting[number]
                yield number, _outcome(job, state, launcher)


def _executor(submitit: Any, settings: dict[str, Any], on_slurm: bool) -> Any:
    del settings["_target_"]
    options = {"folder": settings.pop("submitit_folder"), "cluster": "local"}
    if on_slurm:
        options |= {"cluster": "slurm", "slurm_max_num_timeout": settings.pop("max_num_timeout")}
        # A job is stopped this many seconds early, by default two minutes: all of a short limit.
        settings["signal_delay_s"] = min(settings["signal_delay_s"], 10 * settings["timeout_min"])
    executor = submitit.AutoExecutor(**options)
    executor.update_parameters(
        **{key if key in _COMMON_SETTINGS else f"slurm_{key}": v for key, v in settings.items()}
    )
    return executor


def _slurm_states(jobs: Sequence[Any]) -> dict[str, str]:
    """By squeue: submitit asks sacct, and so waits for ever where Slurm keeps no accounts."""
    command = ["squeue", f"--user={os.getuid()}", "--all", "--array", "--states=all", "--noheader"]
    answer = subprocess.run([*command, "--format=%i %T"], capture_output=True, text=True)
    if answer.returncode:
        return {}
    listed = dict(line.partition(" ")[::2] for line in answer.stdout.splitlines())
    return {job.job_id: listed.get(job.job_id, "GONE") for job in jobs}


def _outcome(job: Any, state: str | None, launcher: dict[str, Any]) -> Outcome:
    if not job.paths.result_pickle.exists():
        ending = _ENDINGS[state or "GONE"].format(**launcher)
    elif (error := job.exception()) is None:
        outcome: Outcome = job.results()[0]
        return outcome
    else:
        ending = _TIME_LIMIT.format(**launcher) if "timed-out" in str(error) else "crashed"
    return Outcome(failure=f"Job {job.job_id} {ending}. Its logs are in {Path(job.paths.folder)}.")
