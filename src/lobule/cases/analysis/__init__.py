"""Analysing a case's attachments, and a pathologist's review of what was found."""
