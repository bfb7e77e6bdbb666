"""Models of cytology tables, and the decisions that they give."""
