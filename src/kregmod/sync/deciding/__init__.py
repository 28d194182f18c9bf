"""Which entries come and go, in which table and under which guards."""
