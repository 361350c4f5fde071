"""The job queue: typed steps, their leases, and the turns that orgs take."""
