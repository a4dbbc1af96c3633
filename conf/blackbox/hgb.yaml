# A strong black box that the paper does not have. It minimises log-loss, so it is not calibrated again.
name: hgb
_target_: sklearn.ensemble.HistGradientBoostingClassifier
sees_group: true
calibration_folds: 0
learning_rate: 0.1
max_iter: 100
max_leaf_nodes: 31
early_stopping: true
