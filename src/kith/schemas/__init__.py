"""Wire types, shared by the API and its clients."""
