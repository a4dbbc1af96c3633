name: german
_target_: alphafair.datasets.load_german
path: null  # bundled
positive: good  # the credit that counts as label 1; the authors' code has bad
groups: [age]
age_cuts: [25]
rows: null  # all; or the size of a sample
shift_to: []  # local files
