"""The Model Context Protocol: tools for agents, on the same use cases as the REST routes."""
