"""Imports: a request reads the file and queues its rows in parts, and a job stores the parts."""
