"""From Hydra's overrides to checked jobs. No other package imports Hydra."""
