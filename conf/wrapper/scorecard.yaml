# Our extension, as `alphafair fit` has it, but aimed at the tolerance itself, as other methods are.
# guarded.yaml explains the keys that the two share.
name: scorecard
lines: 40
max_move: 3.0
band: true
margin: 0.0
monotone: []  # such as [income=up,debt=down]
only_help: false
protected: []
threshold: 0.5
proxy: false
blind: false
select: null
costs: null
adverse: false
min_leaf: 30
