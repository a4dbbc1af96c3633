# Needs wrapper=guarded.
name: equalized_odds
_target_: alphafair.criteria.EqualizedOdds
tolerance: null  # 0.02, for the true-positive and the false-positive rate alike
