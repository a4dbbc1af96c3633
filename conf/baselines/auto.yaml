select: auto  # those whose `criteria` have the run's measure; or all, none, or a list such as [ost,rto]
clipped: false  # true gives post-processors the scores as the wrapper sees them

incvar:
  _target_: alphafair.baselines.InCVaR
  criteria: [cvar]
  beta: ${oc.select:criterion.beta,0.9}
  l2: 1.0e-4  # or auto
  group_weights: empirical
  blind: false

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
  tolerance: 0.01  # from the overall mean
  of_gap: false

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

# The rest run with baselines=modern, or by name. null is the run's own value.
linearpost:
  _target_: alphafair.baselines.LinearPost
  criteria: []
  criterion: null
  tolerance: null
  blind: null

reject_option:
  _target_: alphafair.experiment.peers.RejectOption
  criteria: []
  criterion: null
  tolerance: null

calibrated_odds:
  _target_: alphafair.experiment.peers.CalibratedOdds
  criteria: []
  criterion: null

fairlearn_threshold:
  _target_: alphafair.experiment.peers.FairlearnThreshold
  criteria: []
  criterion: null
  tolerance: null

fairlearn_reduction:
  _target_: alphafair.experiment.peers.FairlearnReduction
  criteria: []
  criterion: null
  tolerance: null
  blind: null
  max_leaves: 33
  max_iter: 50

oxonfair:
  _target_: alphafair.experiment.peers.OxonFair
  criteria: []
  criterion: null
  tolerance: null
  blind: null
