"""The paper's experiment: from a validated spec to a run's folder, with no knowledge of Hydra."""
