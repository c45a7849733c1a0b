"""The embedded model: download, conversion and a llama.cpp server in a child process."""
