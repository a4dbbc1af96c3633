"""Join the folds' records into a run's tables."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from alphafair.experiment.fold import FoldResult
from alphafair.experiment.spec import Spec, own_rates
from alphafair.metrics import evaluate, group_means, row_losses
from alphafair.results import METRICS, METRICS_COLUMNS, POOLED, SUMMARY_COLUMNS


def metrics_table(spec: Spec, folds: Sequence[FoldResult]) -> pd.DataFrame:
    records = pd.DataFrame([record for fold in folds for record in fold.records])
    names = {key: spec.config[key]["name"] for key in ("dataset", "blackbox", "criterion")}
    own = [rate.name for rate in own_rates(spec.settings)]
    return records.assign(**names).reindex(columns=[*METRICS_COLUMNS, *own])


def summary_table(
    spec: Spec, folds: Sequence[FoldResult], metrics: pd.DataFrame, n_groups: int
) -> pd.DataFrame:
    last = metrics[metrics["split"] == "test"].drop_duplicates(["method", "fold"], keep="last")
    own, rows = [rate.name for rate in own_rates(spec.settings)], []
    for method in ("blackbox", "unclipped", spec.settings.method, *spec.baselines):
        finished = [fold for fold in folds if method in fold.test_outputs]
        if not finished:
            continue
        values = last[last["method"] == method]
        pooled = evaluate(
            np.concatenate([fold.test_labels for fold in finished]),
            np.concatenate([fold.test_outputs[method] for fold in finished]),
            np.concatenate([fold.test_groups for fold in finished]),
            n_groups,
            threshold=np.concatenate([np.full(len(f.test_rows), f.threshold) for f in finished]),
            randomised=method in spec.randomised,
            **spec.metric_options,
        )
        rows.append(
            {
                "method": method,
                **{name: values[name].mean() for name in (*METRICS, *own)},
                **{f"{name}_std": values[name].std() for name in (*METRICS, *own)},
                **{f"{name}_pooled": pooled[name] for name in (*POOLED, *own)},
                "folds": len(finished),
            }
        )
    return pd.DataFrame(rows, columns=list(dict.fromkeys([*SUMMARY_COLUMNS, *rows[0]])))


def groups_table(spec: Spec, folds: Sequence[FoldResult], groups: Sequence[str]) -> pd.DataFrame:
    """A row for each method, fold and group, on the test rows at the last iteration."""
    tables = []
    for fold in folds:
        labels, codes = fold.test_labels.astype(np.float64), fold.test_groups
        rows = np.bincount(codes, minlength=len(groups))
        for method, output in fold.test_outputs.items():
            randomised = method in spec.randomised
            selected = output if randomised else (output > fold.threshold).astype(np.float64)
            losses = np.full(len(output), np.nan) if randomised else row_losses(labels, output)
            mean = partial(group_means, groups=codes, n_groups=len(groups))
            columns = {
                "log_loss": mean(losses),
                "error": mean(np.abs(labels - selected)),
                "tpr": mean(selected, weights=labels),
                "fpr": mean(selected, weights=1.0 - labels),
                "selection_rate": mean(selected),
                "mean_score": mean(output),
            }
            where = {"method": method, "fold": fold.fold, "group": groups, "rows": rows}
            tables.append(pd.DataFrame(where | columns))
    return pd.concat(tables)


def predictions_table(folds: Sequence[FoldResult], groups: Sequence[str]) -> pd.DataFrame:
    """A row for each row of the data, in its order, and a column for each method."""
    tables = [
        pd.DataFrame(
            {
                "row": fold.test_rows,
                "fold": fold.fold,
                "label": fold.test_labels,
                "group": pd.Categorical.from_codes(fold.test_groups, pd.Index(groups)),
                **fold.test_outputs,
            }
        )
        for fold in folds
    ]
    return pd.concat(tables).sort_values("row")
