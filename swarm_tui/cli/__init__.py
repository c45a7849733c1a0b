"""The command line and its console reporter."""
