"""The stages of the pipeline. Each takes a table, and gives one."""
