"""What a repository and its user already tell other agents: instructions, skills and commands."""
