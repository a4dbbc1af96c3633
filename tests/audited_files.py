"""Files of scores with a known gap, and a way to run `audit` and `fit` on them."""

import contextlib
import io
import json

import numpy as np
import pandas as pd
from scipy.special import expit

from alphafair.cli.main import main

COLUMNS = ["--score", "score", "--label", "y", "--group", "sex"]


def biased_frame(rows=2_000, bias=1.5, seed=0, groups=("F", "M")):
    """The first group's scores are too low by ``bias`` in log-odds, and all ignore `job`."""
    random = np.random.default_rng(seed)
    sex, job = random.choice(groups, rows), random.choice(["cook", "clerk"], rows)
    logits = random.normal(0, 1.5, rows)
    return pd.DataFrame(
        {
            "score": expit(logits - bias * (sex == groups[0])).round(4),
            "y": (random.random(rows) < expit(logits + (job == "cook") - 0.5)).astype(int),
            "age": random.integers(18, 70, rows),
            "sex": sex,
            "job": job,
        }
    )


def run(*arguments):
    """The exit code, standard output with its lines joined, and standard error."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main(list(map(str, arguments)))
    return code, " ".join(out.getvalue().split()), err.getvalue()


def run_json(*arguments):
    code, out, err = run(*arguments, "--json")
    assert code == 0, err

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(out, parse_constant=refuse)


def saved(frame, folder, name="scores.csv"):
    frame.to_csv(folder / name, index=False)
    return folder / name


def audit(frame, folder, *options):
    return run_json("audit", saved(frame, folder), *COLUMNS, *options)


def fit(frame, folder, *options, criterion="eoo"):
    output = ["--criterion", criterion, "--output", folder / "w.json"]
    return run_json("fit", saved(frame, folder), *COLUMNS, *output, *options)


def said(result):
    return " ".join(result["summary"])
