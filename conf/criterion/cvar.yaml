name: cvar
_target_: alphafair.criteria.CVaR
beta: 0.9
level: null  # a CVaR at which growth stops
