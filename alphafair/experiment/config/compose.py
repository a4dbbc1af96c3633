"""Hydra's part: turn overrides into jobs, and its errors into short ones.

This goes through Hydra's config loader rather than ``hydra.main``, which parses ``sys.argv``
itself, exits on errors, makes folders of its own and crashes on Python 3.14.
"""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from typing import cast

from hydra import initialize_config_module
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from alphafair.cache import cache_folder
from alphafair.errors import AlphaFairError
from alphafair.experiment.config import naming, schema
from alphafair.experiment.config.choices import CHOICES, packaged, unknown_choice, where_it_belongs
from alphafair.experiment.config.overrides import literal, protect, quoted
from alphafair.experiment.data import load_data
from alphafair.experiment.folder import Destination
from alphafair.experiment.memo import Memo
from alphafair.experiment.runner import Job
from alphafair.experiment.scoring import ScoredFold
from alphafair.experiment.versions import versions

RUNS_FOLDER = "results/runs"
MAX_CELLS = 10_000


@dataclass(frozen=True)
class Cell:
    """One run of a sweep. ``label`` is the part of its overrides that was swept."""

    overrides: tuple[str, ...]
    label: str


@contextmanager
def composer(
    overrides: Sequence[str], sweep: bool = False, config_dir: str | None = None
) -> Iterator["Composer"]:
    with initialize_config_module("alphafair.conf", version_base="1.3", job_name="alphafair"):
        yield Composer(overrides, sweep, config_dir)


def scored_folds(overrides: Sequence[str]) -> list[ScoredFold]:
    """For scripts: each fold's rows and cached black-box scores, as `alphafair run` has them."""
    with composer(overrides) as composing:
        spec = composing.job(composing.cells[0]).spec
    data, memo = load_data(spec.source), Memo(cache_folder(), (versions(),))
    return [ScoredFold(spec, data, fold, memo) for fold in range(spec.folds)]


class Composer:
    """The ``cells`` that a command line asks for, and the job of each."""

    def __init__(self, overrides: Sequence[str], sweep: bool, config_dir: str | None) -> None:
        self.loader = GlobalHydra.instance().config_loader()
        self._search_path = _search_path(config_dir)
        self._unchanged = self.compose(())
        parser = OverridesParser.create(config_loader=self.loader)
        with self._short_errors(()):
            parsed = parser.parse_overrides([protect(line, sweep) for line in overrides])
            for item in parsed:
                _require_supported(item, sweep)
            self.hydra_overrides = [cast(str, item.input_line) for item in parsed if _plans(item)]
            planned = self.compose(self.hydra_overrides) if self.hydra_overrides else None
            self.hydra = (planned or self._unchanged).hydra
            self.sweep = sweep or self.hydra.mode == RunMode.MULTIRUN
            if self.sweep:
                stored = (self.hydra.sweeper.params or {}).items()
                parsed[:0] = parser.parse_overrides([protect(f"{k}={v}", True) for k, v in stored])
            self.cells = _cells(parsed)

    @property
    def has_launcher(self) -> bool:
        return bool(self.hydra.runtime.choices["hydra/launcher"] != "basic")

    def compose(self, overrides: Sequence[str]) -> DictConfig:
        with self._short_errors(overrides):
            return self.loader.load_configuration(
                "config", [*self._search_path, *overrides], RunMode.RUN, from_shell=False
            )

    def config(self, cell: Cell) -> schema.Config:
        """A cell's config as plain values, with its interpolations resolved."""
        composed = self.compose(cell.overrides)
        with self._short_errors(cell.overrides):
            if missing := sorted(OmegaConf.missing_keys(composed.get("dataset") or {})):
                needed = " ".join(f"{key}=..." for key in missing)
                raise AlphaFairError(f"dataset={composed.dataset.name} needs {needed}")
            return _plain(composed)

    def yaml(self, cell: Cell, part: str) -> str:
        """A cell's config as it would be typed: the job's part, or Hydra's."""
        config = self.compose(cell.overrides)
        keys = [str(key) for key in config if (key == "hydra") == (part == "hydra")]
        return OmegaConf.to_yaml(OmegaConf.masked_copy(config, keys))

    def job(self, cell: Cell) -> Job:
        config = self.config(cell)
        top = schema.read_top_level(config)
        spec = schema.build_spec(config, top)
        changed = naming.changed_settings(spec, self._defaults(config))
        spec = replace(spec, changed=naming.without_folders(changed))
        folder = schema.absolute(top.output or RUNS_FOLDER)
        if self.sweep or top.output is None:
            folder /= naming.folder_name(spec, changed)
        named = (spec.source.arguments.get("path"), *spec.source.shift_to)
        inputs = tuple(Path(name) for name in named if isinstance(name, str))
        destination = Destination(folder, top.overwrite, inputs)
        destination.check(spec.config)
        return Job(spec, schema.build_engine(config, top), destination)

    def _defaults(self, config: schema.Config) -> schema.Config:
        """The packaged settings for a config's choices. A user's own choice has none."""
        defaults = _plain(self._unchanged)
        for group in CHOICES:
            defaults[group] = packaged(group).get(config[group]["name"], {})
        return defaults

    @contextmanager
    def _short_errors(self, overrides: Sequence[str]) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            raise unknown_choice(error) from error
        except OverrideParseException as error:
            raise AlphaFairError(
                f"Cannot read {error.override!r}. Write KEY=VALUE or KEY=[A,B], and put a value "
                "with unusual characters in quotes that reach alphafair: \"KEY='VALUE'\"."
            ) from error
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
            if isinstance(error, AlphaFairError):
                raise
            if absent := re.match(r"Could not override '([^']*)'", str(error)):
                raise self._unknown_key(absent[1], overrides) from error
            cause = error.__cause__ or error
            key = getattr(cause, "full_key", None)
            lines = str(cause).strip().splitlines()
            text = " ".join(" ".join(lines).split()) if isinstance(cause, YAMLError) else lines[0]
            raise AlphaFairError(f"{key}: {text}" if key else text) from error

    def _unknown_key(self, key: str, overrides: Sequence[str]) -> AlphaFairError:
        groups = (*schema.SECTIONS, "engine", "hydra/launcher")
        choices = [line for line in overrides if line.partition("=")[0] in groups]
        node = self.compose(choices) if len(choices) < len(overrides) else self._unchanged
        chosen, path, depth = node.hydra.runtime.choices, key.split("."), 0
        if elsewhere := where_it_belongs(key, chosen):
            return AlphaFairError(elsewhere)
        while depth < len(path) - 1 and OmegaConf.is_dict(node.get(path[depth])):
            node, depth = node[path[depth]], depth + 1
        hidden = ("name", "_target_", "criteria", "hydra")
        known = [str(name) for name in node if name not in hidden]
        where = f"{path[0]}={chosen[path[0]]}" if depth and path[0] in chosen else ""
        typed = key if path[depth] in node else ".".join(path[: depth + 1])
        error = schema.unknown_key(typed, known, where)
        if key.startswith("blackbox."):
            return AlphaFairError(f"{error} A plus adds another of its class's: +{key}=VALUE.")
        return error


def _plain(config: DictConfig) -> schema.Config:
    values = {key: config[key] for key in config if key != "hydra"}
    return {
        str(key): OmegaConf.to_container(value, resolve=True, throw_on_missing=True)
        if OmegaConf.is_config(value)
        else value
        for key, value in values.items()
    }


def _require_supported(item: Override, sweep: bool) -> None:
    key = item.key_or_group
    if item.is_sweep_override() and not sweep:
        raise AlphaFairError(
            f"{key} has several values. Add -m to run each, or put a list in brackets."
        )
    group, _, setting = key.partition(".")
    if group in CHOICES and setting == "name":
        # It would relabel the results and change nothing else.
        raise AlphaFairError(f"{key} is only a label. Choose with {group}=NAME.")
    if key in ("hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"):
        raise AlphaFairError(f"{key} is not used. Name the folder with output=DIR.")
    if key == "hydra/sweeper" or (key.startswith("hydra") and item.is_sweep_override()):
        raise AlphaFairError(f"{item.input_line} is not supported. Sweep with -m KEY=A,B,C.")


def _plans(item: Override) -> bool:
    """Whether it can say what to sweep and where: Hydra's own keys, or a +experiment file."""
    if item.is_sweep_override():
        return False
    key = item.key_or_group
    return key.startswith(("hydra.", "hydra/")) or (item.is_add() and "." not in key)


def _search_path(config_dir: str | None) -> list[str]:
    if config_dir is None:
        return []
    folder = schema.absolute(config_dir)
    if not folder.is_dir():
        raise AlphaFairError(f"--config-dir: there is no folder {config_dir}.")
    return [f"hydra.searchpath=[{quoted(literal(f'file://{folder}'))}]"]


def _cells(parsed: list[Override]) -> list[Cell]:
    latest = {item.get_key_element(): item for item in parsed}
    columns = []
    for key, item in latest.items():
        if not item.is_sweep_override():
            columns.append([cast(str, item.input_line)])
        elif item.is_discrete_sweep():
            values = islice(item.sweep_string_iterator(), MAX_CELLS + 1)
            columns.append(list(dict.fromkeys(f"{key}={value}" for value in values)))
        else:
            raise AlphaFairError(f"Cannot sweep {item.input_line}: list the values, as in A,B,C.")
    if not 0 < math.prod(map(len, columns)) <= MAX_CELLS:
        raise AlphaFairError(f"A sweep must have from 1 to {MAX_CELLS:,} runs. Change its values.")
    return [
        Cell(
            lines,
            " ".join(line for line, column in zip(lines, columns, strict=True) if len(column) > 1),
        )
        for lines in product(*columns)
    ]
