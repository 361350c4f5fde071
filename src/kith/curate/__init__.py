"""Use cases that correct and erase."""
