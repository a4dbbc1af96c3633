name: german
_target_: alphafair.datasets.load_german
path: null  # bundled
positive: good  # the credit that counts as label 1; the authors' code has bad
age_cuts: [25]
shift_to: []  # local files
