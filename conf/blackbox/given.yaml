# Nothing is trained: the scores are the column that dataset.score names.
name: given
