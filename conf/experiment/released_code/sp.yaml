target: constant
early_stop: false
