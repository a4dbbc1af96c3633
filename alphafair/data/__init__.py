"""What a column means, in a file or a frame: numbers, dates, labels, groups, features."""
