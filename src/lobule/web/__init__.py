"""The workbench in a browser, and its JSON API."""
