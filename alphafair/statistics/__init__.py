"""The statistics of an audit and of a repair's verdict, on plain arrays."""
