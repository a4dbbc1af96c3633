# ProPublica's table, which is downloaded once. Label 1, a new charge, is the bad outcome.
name: compas
_target_: alphafair.datasets.load_compas
path: null  # compas-scores-two-years.csv, in place of the download
groups: [race]
age_cuts: [25]
rows: null  # all; or the size of a sample
shift_to: []  # local files
