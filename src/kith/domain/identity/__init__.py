"""Which record a key or a name means."""
