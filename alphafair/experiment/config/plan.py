"""From a composed config to its runs, each one checked and given a folder."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from alphafair.errors import AlphaFairError
from alphafair.experiment.config import schema
from alphafair.experiment.config.mistakes import short_errors
from alphafair.experiment.config.naming import RUNS_FOLDER, RunFolders
from alphafair.experiment.config.overrides import protect
from alphafair.experiment.config.own_defaults import without_own_defaults
from alphafair.experiment.folder import Destination
from alphafair.experiment.runner import Job

MAX_RUNS = 10_000


@dataclass(frozen=True)
class PlannedRun:
    """One run. ``swept`` are those of its overrides that tell it from the sweep's others."""

    job: Job | None
    mistake: str = ""
    overrides: tuple[str, ...] = ()
    swept: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """A command's runs, Hydra's own settings and, for a sweep, what a launcher is set up with."""

    runs: list[PlannedRun]
    hydra: Any
    sweep: tuple[DictConfig, HydraContext] | None = None

    @property
    def jobs(self) -> dict[int, Job]:
        """The runs that can start, by their numbers."""
        return {number: run.job for number, run in enumerate(self.runs) if run.job}

    @property
    def folder(self) -> Path:
        """The run's folder, or the one that holds a sweep's."""
        folders = [job.destination.folder for job in self.jobs.values()]
        return Path(os.path.commonpath([f.parent for f in folders])) if self.sweep else folders[0]


def plan_run(config: DictConfig) -> Plan:
    loader = GlobalHydra.instance().config_loader()
    return Plan([PlannedRun(_job(config, loader, RunFolders(), None))], HydraConfig.get())


def plan_sweep(sweep: DictConfig, context: HydraContext) -> Plan:
    columns = sweep_columns(sweep, context)
    folders, runs = RunFolders(), []
    for number, lines in enumerate(product(*columns)):
        swept = tuple(line for line, column in zip(lines, columns, strict=True) if len(column) > 1)
        try:
            with short_errors():
                config = context.config_loader.load_sweep_config(sweep, list(lines))
            config.hydra.job.num = config.hydra.job.id = number
            HydraConfig.instance().set_config(config)
            job = _job(config, context.config_loader, folders, swept)
            runs.append(PlannedRun(job, "", lines, swept))
        except (AlphaFairError, OSError) as error:
            runs.append(PlannedRun(None, str(error), lines, swept))
    if len({run.mistake for run in runs}) == 1 and runs[0].mistake:
        raise AlphaFairError(runs[0].mistake)
    return Plan(runs, sweep.hydra, (sweep, context))


@short_errors()
def sweep_columns(sweep: DictConfig, context: HydraContext) -> list[list[str]]:
    """For each key, an override for each of its values."""
    params = sweep.hydra.sweeper.get("params") or {}
    stored = [protect(f"{key}={value}", sweep=True) for key, value in params.items()]
    typed: Any = OmegaConf.to_container(sweep.hydra.overrides.task)
    parsed = OverridesParser.create(context.config_loader).parse_overrides([*stored, *typed])
    columns = []
    for key, item in {item.get_key_element(): item for item in parsed}.items():
        if not item.is_sweep_override():
            columns.append([str(item.input_line)])
        elif item.is_discrete_sweep():
            values = islice(item.sweep_string_iterator(), MAX_RUNS + 1)
            columns.append(list(dict.fromkeys(f"{key}={value}" for value in values)))
        else:
            raise AlphaFairError(f"Cannot sweep {item.input_line}: list the values, as in A,B,C.")
    if not 0 < math.prod(map(len, columns)) <= MAX_RUNS:
        raise AlphaFairError(f"A sweep must have from 1 to {MAX_RUNS:,} runs. Change its values.")
    return columns


def _job(
    composed: DictConfig, loader: ConfigLoader, folders: RunFolders, swept: Sequence[str] | None
) -> Job:
    """``swept`` is None outside a sweep."""
    hydra = HydraConfig.get()
    with short_errors():
        config = _plain(composed)
        top = schema.read_top_level(config)
        hydra_dir = _if_named(hydra.run.dir if swept is None else hydra.sweep.dir)
        subfolder = None if swept is None else _if_named(hydra.sweep.subdir)
    if top.output and hydra_dir and Path(hydra_dir).resolve() != Path(top.output).resolve():
        both = f"output is {top.output}, and Hydra's folder {hydra_dir}"
        raise AlphaFairError(f"{both}. Name only one.")
    spec = without_own_defaults(schema.build_spec(config, top), composed, loader)
    named = top.output or hydra_dir
    if subfolder:
        if top.output and not hydra_dir:
            raise AlphaFairError("hydra.sweep.subdir goes with hydra.sweep.dir, not with output.")
        folder = folders.claim(schema.absolute(hydra_dir or ".") / subfolder, spec)
    elif swept is None and named:
        # Hydra may have changed to its folder already.
        folder = schema.absolute(top.output or hydra.runtime.output_dir)
    else:
        folder = folders.choose(schema.absolute(named or RUNS_FOLDER), spec, swept or (), not named)
    files = (spec.source.arguments.get("path"), *spec.source.shift_to)
    inputs = tuple(Path(name) for name in files if isinstance(name, str))
    destination = Destination(folder, top.overwrite, inputs)
    destination.check(spec)
    return Job(spec, schema.build_engine(config, top), destination)


def _if_named(folder: object) -> str | None:
    """conf/config.yaml sets Hydra's folders to ".", with which Hydra makes none."""
    return None if folder == "." else str(folder)


def _plain(config: DictConfig) -> dict[str, Any]:
    """Plain values, with interpolations resolved."""
    if missing := sorted(OmegaConf.missing_keys(config.get("dataset") or {})):
        needed = " ".join(f"{key}=..." for key in missing)
        raise AlphaFairError(f"dataset={config.dataset.name} needs {needed}")
    values = {str(key): config[key] for key in config if key != "hydra"}
    return {
        key: OmegaConf.to_object(value) if OmegaConf.is_config(value) else value
        for key, value in values.items()
    }
