dataset:
  name: german
  _target_: alphafair.datasets.load_german
  path: null
  positive: good
  age_cuts:
  - 25.0
  shift_to: []
blackbox:
  name: rf
  _target_: sklearn.ensemble.RandomForestClassifier
  calibration_folds: 5
  n_estimators: 50
  max_depth: 4
  max_samples: 0.1
wrapper:
  name: audacious
  iterations: 3
  clip: 1.0
  threshold: 0.5
  proxy: false
criterion:
  name: cvar
  _target_: alphafair.criteria.CVaR
  beta: 0.9
  level: null
baselines:
  select: auto
  clipped: false
  incvar:
    _target_: alphafair.baselines.InCVaR
    criteria:
    - cvar
    beta: 0.9
    l2: 0.0001
    group_weights: empirical
folds: 2
seed: 1
