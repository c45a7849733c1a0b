"""Members that are other agent programs, run over the Agent Client Protocol."""
