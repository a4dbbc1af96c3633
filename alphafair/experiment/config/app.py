"""Hydra as a library: it composes and shows configs, and alphafair plans and launches the runs.

Hydra's own entry point stops a sweep at its first faulty config, has no limit on its size, and
shows no run the others. So this builds Hydra from its internal parts, and its version is pinned.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from alphafair.errors import AlphaFairError
from alphafair.experiment.config.overrides import protect, short_errors
from alphafair.experiment.memo import importable_from

if TYPE_CHECKING:
    from alphafair.experiment.config.plan import Plan

MAX_RUNS = 10_000


class App:
    """One command line of `alphafair run`. The arguments are Hydra's flags of the same names."""

    def __init__(
        self,
        overrides: Sequence[str],
        multirun: bool = False,
        config_name: str | None = None,
        config_dir: str | None = None,
        config_path: str | None = None,
    ) -> None:
        self.overrides = [protect(line, multirun) for line in overrides]
        self.multirun, self.config_name = multirun, config_name or "config"
        version.setbase("1.3")
        search_path = create_config_search_path(config_path or "pkg://alphafair.conf")
        if config_dir is not None:
            if not Path(config_dir).is_dir():
                raise AlphaFairError(f"Additional config directory '{config_dir}' not found")
            # First, so that a preset which a release adds hides no file of the user's. Another
            # program's config.yaml must not become the main config, though.
            behind = (Path(config_dir) / "config.yaml").exists()
            anchor = SearchPathQuery("schema" if behind else "main")
            search_path.prepend("command-line", f"file://{config_dir}", anchor)
        self.loader = ConfigLoaderImpl(search_path)
        self.hydra = Hydra("alphafair", self.loader)

    @short_errors()
    def compose(self) -> tuple[DictConfig, bool]:
        """The config that all runs share, and whether the command is a sweep."""
        config = self.loader.load_configuration(self.config_name, self.overrides, RunMode.MULTIRUN)
        is_sweep = self.multirun or config.hydra.mode == RunMode.MULTIRUN
        if not is_sweep:
            # A single run is launched as a sweep of one, in its own folder.
            config.hydra.sweep.dir = "${hydra.run.dir}"
            config.hydra.overrides.hydra.append("hydra.sweep.dir=${hydra.run.dir}")
            config.hydra.overrides.hydra.append("hydra.sweep.subdir=.")
        HydraConfig.instance().set_config(config)
        # Resolved now, so that a ${now:...} in it is the same for every run.
        OmegaConf.select(config, "hydra.sweep.dir", throw_on_resolution_failure=False)
        return config, is_sweep

    @short_errors()
    def grid(self, config: DictConfig, is_sweep: bool) -> list[tuple[list[str], list[str]]]:
        """For each run: all its overrides, and those that tell it from the other runs."""
        params = (config.hydra.sweeper.get("params") or {}) if is_sweep else {}
        lines = [protect(f"{key}={value}", sweep=True) for key, value in params.items()]
        typed: Any = OmegaConf.to_container(config.hydra.overrides.task)
        parsed = OverridesParser.create(self.loader).parse_overrides([*lines, *typed])
        columns = []
        for key, item in {item.get_key_element(): item for item in parsed}.items():
            if not item.is_sweep_override():
                columns.append([str(item.input_line)])
            elif not is_sweep:
                raise AlphaFairError(
                    f"{key} has several values. Add -m to run each, or put a list in brackets."
                )
            elif item.is_discrete_sweep():
                values = islice(item.sweep_string_iterator(), MAX_RUNS + 1)
                columns.append(list(dict.fromkeys(f"{key}={value}" for value in values)))
            else:
                raise AlphaFairError(
                    f"Cannot sweep {item.input_line}: list the values, as in A,B,C."
                )
        if not 0 < math.prod(map(len, columns)) <= MAX_RUNS:
            raise AlphaFairError(
                f"A sweep must have from 1 to {MAX_RUNS:,} runs. Change its values."
            )
        varying = {line for column in columns if len(column) > 1 for line in column}
        return [(list(run), [line for line in run if line in varying]) for run in product(*columns)]

    def runs_to_show(self) -> list[list[str]]:
        """The overrides of each config that --cfg prints."""
        config = self.compose()[0]
        grid = self.grid(config, self.multirun)
        for_hydra = [line for line in self.overrides if line.lstrip("+~").startswith("hydra")]
        return [[*for_hydra, *overrides] for overrides, _ in grid]

    @contextmanager
    def planned(self) -> Iterator["Plan"]:
        """The command's runs. Inside the block, the user's own modules can be imported."""
        # Only now, since tab completion cannot wait for scikit-learn to load.
        from alphafair.experiment.config.plan import Plan

        config, is_sweep = self.compose()
        grid, runtime = self.grid(config, is_sweep), config.hydra.runtime
        config_folders = [each.path for each in runtime.config_sources if each.schema == "file"]
        own_folders = (runtime.cwd, *config_folders)
        with importable_from(own_folders):
            yield Plan(self.loader, config, is_sweep, grid, own_folders)
