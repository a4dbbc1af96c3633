# With these defaults it is the paper's data. The Census Bureau's file is downloaded once.
name: acs
_target_: alphafair.datasets.load_acs
task: income
state: CA
year: 2015
path: null  # a raw Census person file or an ACSIncome extract, in place of state and year
groups: [age]
age_cuts: [25]
rows: null  # all; or the size of a sample
shift_to: []  # years, states, STATE:YEAR or local files
