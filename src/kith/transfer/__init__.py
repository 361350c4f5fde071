"""Moving data in and out: imports, export and restore."""
