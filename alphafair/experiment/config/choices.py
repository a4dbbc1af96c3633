"""The choices in conf/, and what to tell a user who names one wrongly."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from hydra.errors import MissingConfigException
from omegaconf import OmegaConf

from alphafair.errors import AlphaFairError

CHOICES = ("dataset", "blackbox", "wrapper", "criterion")


@cache
def packaged(group: str) -> dict[str, Any]:
    """The default settings of each of a group's choices."""
    texts = {
        file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8")
        for file in (files("alphafair.conf") / group).iterdir()
        if file.name.endswith(".yaml")
    }
    return {name: OmegaConf.to_container(OmegaConf.create(texts[name])) for name in sorted(texts)}


def where_it_belongs(key: str, chosen: Mapping[str, str]) -> str:
    """Advice for a real setting that was typed under the wrong section or choice, else ""."""
    typed, _, setting = key.rpartition(".")
    if typed not in ("", "dataset", "wrapper", "criterion"):
        return ""
    for group in sorted(CHOICES, key=lambda group: group != typed):
        owners = [name for name, settings in packaged(group).items() if setting in settings]
        if not owners or setting in ("name", "_target_"):
            continue
        with_owner = "" if chosen[group] in owners else f" with {group}={' or '.join(owners)}"
        if group != typed:
            return f"There is no key {key}. Did you mean {group}.{setting}{with_owner}?"
        if with_owner:
            return f"{group}={chosen[group]} has no key {key}. It goes{with_owner}."
    return ""


def unknown_choice(error: MissingConfigException) -> AlphaFairError:
    group, _, name = (error.missing_cfg_file or "").rpartition("/")
    message = f"{group} cannot be {name!r}"
    message += f"; choose from {', '.join(error.options)}." if error.options else "."
    if "submitit" in name:
        message += " Slurm needs pip install 'alphafair[slurm]'."
    if group == "baselines":
        message += " Name single ones as in baselines.select=[ost,rto]."
    return AlphaFairError(message)
