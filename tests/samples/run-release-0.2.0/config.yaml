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
  n_estimators: 4
  max_depth: 4
  max_samples: 0.1
wrapper:
  name: audacious
  iterations: 3
  clip: 1.0
  threshold: 0.5
  proxy: false
  min_leaf: 30
  edges: paper
criterion:
  name: sp
  _target_: alphafair.criteria.StatisticalParity
  tolerance: 0.01
  target: constant
  direction: raise
  positives_only: false
  early_stop: true
baselines:
  select: auto
  clipped: false
  dersp:
    _target_: alphafair.baselines.DerSP
    criteria:
    - sp
    - selection_rate
    - impact_ratio
    version: score
    tolerance: 0.0
  ost:
    _target_: alphafair.baselines.OST
    criteria:
    - sp
    tolerance: 0.01
  rto:
    _target_: alphafair.baselines.RTO
    criteria:
    - sp
    - selection_rate
    - impact_ratio
    gamma: 0.05
    tolerance: 0.0
    rho: null
folds: 2
seed: 1
