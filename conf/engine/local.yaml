_target_: alphafair.experiment.engines.LocalEngine
