"""Talking to models: protocols, retries, prices and the embedded runtime."""
