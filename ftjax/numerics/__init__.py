"""Integration, optimisation and batching, independent of any astronomy."""
