# The network of the authors' code.
name: mlp
_target_: sklearn.neural_network.MLPClassifier
sees_group: true
calibration_folds: 5
hidden_layer_sizes: [100]
max_iter: 300
early_stopping: true
validation_fraction: 0.2
