"""Panels that steer a search from JupyterLab."""
