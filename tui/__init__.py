"""The terminal app: starts runs as child processes, and draws run folders."""
