# @package _global_
# The paper's scorings as the authors' released code runs them: +experiment=released_code
# For eoo and sp, the files in released_code/ add a constant target and no early stop.
wrapper:
  edges: released
