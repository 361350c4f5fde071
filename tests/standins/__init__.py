"""Stand-ins for outside services. Each speaks the real protocol on loopback."""
