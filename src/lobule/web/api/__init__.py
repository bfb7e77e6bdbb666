"""The JSON API, one module for each part of the workbench."""
