# Your own table. Every column without another role is a feature.
name: file
_target_: alphafair.datasets.load_file
path: ???
label: ???
groups: ???  # such as [sex,age:25,50]
positive: null
score: null  # a column of existing scores, for blackbox=given
score_range: null  # their scale, if it is not [0,1]
rows: null  # all; or the size of a sample
categorical: []
ignore: []
keep: []  # features that stay although they all but give the label away
# These four are worked out from the file where it shows them.
encoding: null
sheet: null
decimal: null  # point or comma
dates: null  # day-first or month-first
shift_to: []  # files with the same columns
