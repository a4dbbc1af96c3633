name: audacious
iterations: 32
clip: 1.0  # the paper's B: logits are clipped to [-B, B]
threshold: 0.5
proxy: false
