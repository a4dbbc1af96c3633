# Bundled: UCI's Adult, with the sexes as groups. Not the paper's data.
name: adult
_target_: alphafair.datasets.load_adult
groups: [sex]
age_cuts: [25]
rows: null  # all; or the size of a sample
