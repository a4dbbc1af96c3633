# @package _global_
# Every method at one tolerance, on a weak and a strong black box: +experiment=compare
# `make compare` runs it for each dataset. results/compare/README.md has the results.
defaults:
  - override /dataset: adult
  - override /wrapper: scorecard
  - override /criterion: eoo
  - override /baselines: modern

dataset:
  rows: 8000
blackbox:
  sees_group: false  # or no run would be blind
criterion:
  tolerance: 0.02

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      blackbox: rf,hgb
      wrapper: scorecard,guarded,audacious
