"""The console: static pages that call the public API."""
