# Bundled: UCI's Adult, with the sexes as groups. Not the paper's data.
name: adult
_target_: alphafair.datasets.load_adult
