"""Files that run inside the project's test runner. They import nothing of this package."""
