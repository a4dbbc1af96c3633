# Bundled: a sample of ACS Employment in Massachusetts. Not the paper's task.
name: acs_sample
_target_: alphafair.datasets.load_acs_sample
year: 2015
groups: [age]
age_cuts: [25]
rows: null  # all; or the size of a sample
shift_to: []
