name: sp
_target_: alphafair.criteria.StatisticalParity
tolerance: null  # 0.01 for the paper's scorings, 0.02 for guarded
# The rest shape the paper's scorings only.
target: constant
direction: raise
positives_only: false
early_stop: true
