"""Stage, grade, risk and prognosis calculators."""
