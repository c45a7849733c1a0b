"""Containment: roots, permissions, the sandbox and worktrees."""
