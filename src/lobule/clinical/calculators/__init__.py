"""One module for each calculator, named as `FORMS` names it, with the numbers that it needs."""
