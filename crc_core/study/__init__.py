"""What a reviewer asks of a comparison: a verdict, curves, subgroups and checks, all as tables."""
