# Needs wrapper=guarded.
name: selection_rate
_target_: alphafair.criteria.SelectionRate
tolerance: null  # 0.02
