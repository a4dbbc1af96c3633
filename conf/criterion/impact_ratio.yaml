# Needs wrapper=guarded.
name: impact_ratio
_target_: alphafair.criteria.ImpactRatio
min_ratio: 0.8
