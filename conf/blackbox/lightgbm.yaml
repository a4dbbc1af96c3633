# LightGBM at its own defaults. It needs the extra `compare`.
name: lightgbm
_target_: lightgbm.LGBMClassifier
sees_group: true
calibration_folds: 0
n_estimators: 100
learning_rate: 0.1
num_leaves: 31
n_jobs: 1  # the folds already fill the cores
verbose: -1
