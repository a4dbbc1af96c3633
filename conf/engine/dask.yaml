_target_: alphafair.experiment.engines.DaskEngine
address: null  # a scheduler, such as tcp://127.0.0.1:8786; null starts n_jobs workers here
timeout: 10.0  # seconds to wait for the scheduler, and for its first worker
