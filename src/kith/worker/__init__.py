"""Runs the queue's steps, on threads or on Celery."""
