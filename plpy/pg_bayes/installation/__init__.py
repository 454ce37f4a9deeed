"""Installs, upgrades and removes the schema `bayes`."""
