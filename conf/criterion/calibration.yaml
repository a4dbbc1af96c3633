# Needs wrapper=guarded.
name: calibration
_target_: alphafair.criteria.Calibration
