name: eoo
_target_: alphafair.criteria.EqualOpportunity
tolerance: null  # 0.05 for the paper's scorings, 0.02 for guarded
# The rest shape the paper's scorings only.
target: pushup
direction: raise
k: 2.0
early_stop: true
posterior:  # any scikit-learn classifier; the pushup starts from its probabilities
  _target_: sklearn.naive_bayes.GaussianNB
