name: bank
_target_: alphafair.datasets.load_bank
path: null  # the zip or the CSV, in place of the download
age_cuts: [25]
shift_to: []  # local files
