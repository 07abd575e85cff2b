"""The chaos runner. scripts/chaos.sh starts it."""
