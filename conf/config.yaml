# docs/reference/experiments.md describes the keys.
defaults:
  - dataset: acs_sample
  - blackbox: rf
  - wrapper: audacious
  - criterion: cvar
  # What +experiment=NAME sets for this criterion alone, in experiment/NAME/CRITERION.yaml.
  - optional experiment@criterion: ${oc.select:experiment,none}/${criterion}
  - baselines: auto
  - engine: local
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none
  - _self_

folds: 5
seed: 1

# These, like the engine, never change a result.
n_jobs: null  # all cores; -2 is all but one
output: null  # below results/runs/, named after the config
overwrite: false
save_predictions: false

hydra:
  job:
    name: alphafair
    chdir: false
  output_subdir: null
  # With ".", Hydra makes no folder and alphafair names each run's. Any other is used as given.
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
