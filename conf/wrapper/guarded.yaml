# Our extension: a slope and an offset in each leaf, set to meet the criterion's tolerance.
name: guarded
iterations: 32
clip: null
threshold: 0.5
proxy: false
