"""Kith: a memory service for AI agents and CRM sync jobs."""
