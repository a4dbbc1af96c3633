# The paper's forest. Add any other argument of the class with +blackbox.NAME=VALUE.
name: rf
_target_: sklearn.ensemble.RandomForestClassifier
sees_group: true
calibration_folds: 5
n_estimators: 50
max_depth: 4
max_samples: 0.1
