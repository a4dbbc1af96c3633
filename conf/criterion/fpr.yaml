# Needs wrapper=guarded.
name: fpr
_target_: alphafair.criteria.FalsePositiveRate
tolerance: null  # 0.02
