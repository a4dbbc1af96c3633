name: bank
_target_: alphafair.datasets.load_bank
path: null  # the zip or the CSV, in place of the download
groups: [age]
age_cuts: [25]
rows: null  # all; or the size of a sample
shift_to: []  # local files
