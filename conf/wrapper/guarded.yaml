# Our extension: a slope and an offset in each leaf, set to meet the criterion's tolerance.
name: guarded
iterations: null  # steps of growth in each tree: 32 for one tree, 8 in a chain
clip: null
threshold: 0.5
proxy: false
blind: false  # true uses the groups for fitting only
trees: 1  # more make a chain of small trees
select: null  # a share of the rows to select, in place of the threshold
costs: null  # the prices of the two errors, as [FP,FN]; null takes them from the threshold
adverse: false  # true if a positive decision is the bad one for the person
min_leaf: 30  # the fewest rows that a split may leave in a leaf
max_move: null  # the most that features may multiply or divide a person's odds by
band: false  # true keeps the share selected near what it was
margin: 0.0  # standard errors to aim inside the tolerance
only_help: false  # true makes nobody's decision worse
protected: []  # columns that no rule may read
