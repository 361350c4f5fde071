"""The routes. The app includes every router of every module here, and each router is a tag in OpenAPI."""
