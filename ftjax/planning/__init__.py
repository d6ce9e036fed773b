"""From a request to flights that dock. Start reading at `pipeline.py`."""
