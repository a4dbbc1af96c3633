"""The paper's grower and its two scorings."""
