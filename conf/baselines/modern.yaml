# Every method that serves the criterion, at the criterion's tolerance. null is the run's own value.
defaults:
  - auto
  - _self_

select: modern

incvar: {blind: null}
dereoo: {tolerance: null}
dersp: {tolerance: null}
ost: {tolerance: null, of_gap: true}
rto: {tolerance: null}
derodds: {tolerance: null}

linearpost: &for_gaps
  criteria: [eoo, fpr, selection_rate, sp, equalized_odds]
reject_option: *for_gaps
calibrated_odds:
  criteria: [eoo, fpr, equalized_odds]
fairlearn_threshold: *for_gaps
fairlearn_reduction: *for_gaps
oxonfair: *for_gaps
