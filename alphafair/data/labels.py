"""The pairs of labels that need no word on which is positive, in files and in Python alike."""

LABEL_PAIRS = ({"0", "1"}, {"-1", "1"}, {"no", "yes"}, {"n", "y"}, {"false", "true"}, {"f", "t"})
POSITIVE_LABELS = {"1", "yes", "y", "true", "t"}
