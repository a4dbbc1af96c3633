# Logistic regression. It minimises log-loss, so it is not calibrated again.
name: linear
_target_: sklearn.linear_model.LogisticRegression
sees_group: true
calibration_folds: 0
C: 1.0
max_iter: 1000
