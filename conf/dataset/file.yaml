# Your own table. Every column without another role is a feature.
name: file
_target_: alphafair.datasets.load_file
path: ???
label: ???
groups: ???  # such as [sex,age:25,50]
positive: null
categorical: []
ignore: []
encoding: null
shift_to: []  # files with the same columns
