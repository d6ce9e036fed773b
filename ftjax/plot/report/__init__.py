"""The hand-over report: one HTML file, by Jinja and Plotly."""
