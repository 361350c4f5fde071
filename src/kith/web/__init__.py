"""What the REST API and MCP share: keys, admission, request bodies, errors and waiting for jobs."""
