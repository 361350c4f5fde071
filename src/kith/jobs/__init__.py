"""Background work: claim, run, retry and sweep."""
