"""Code shared by the relapse chapters. Relapse is the positive class throughout."""
