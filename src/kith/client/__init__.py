"""A client of the HTTP API."""

from kith.client.session import Client, Refused

__all__ = ["Client", "Refused"]
