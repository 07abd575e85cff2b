"""Tests that the README's commands and the recipes in examples/ work as they are written."""
