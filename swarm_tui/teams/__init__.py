"""Orchestrated teams: tasks, mail, handoffs and schedules."""
