select: auto  # those whose `criteria` have the run's measure; or all, none, or a list such as [ost,rto]
clipped: false  # true gives post-processors the scores as the wrapper sees them

incvar:
  _target_: alphafair.baselines.InCVaR
  criteria: [cvar]
  beta: ${oc.select:criterion.beta,0.9}
  l2: 1.0e-4
  group_weights: empirical

dereoo:
  _target_: alphafair.baselines.DerEOO
  criteria: [eoo, eoo_score]
  version: score
  tolerance: 0.0

dersp:
  _target_: alphafair.baselines.DerSP
  criteria: [sp, selection_rate, impact_ratio]
  version: score
  tolerance: 0.0

ost:
  _target_: alphafair.baselines.OST
  criteria: [sp]
  tolerance: 0.01

rto:
  _target_: alphafair.baselines.RTO
  criteria: [sp, selection_rate, impact_ratio]
  gamma: 0.05
  tolerance: 0.0
  rho: null  # the mean score

derodds:
  _target_: alphafair.baselines.DerOdds
  criteria: [equalized_odds]
  tolerance: 0.0

platt:
  _target_: alphafair.baselines.GroupPlatt
  criteria: [calibration]
