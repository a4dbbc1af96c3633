# Only the baselines run. These keys describe their task.
name: none
threshold: 0.5
proxy: false
blind: false
adverse: false
