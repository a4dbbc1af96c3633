name: audacious
iterations: 32
clip: 1.0  # the paper's B: logits are clipped to [-B, B]
threshold: 0.5
proxy: false
min_leaf: 30  # the fewest rows that a split may leave in a leaf
edges: paper  # or released: e+ and e- as the authors' code computes them
