"""Integration, optimisation and batching. Nothing here knows any astronomy."""
