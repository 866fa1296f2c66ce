"""Build the parts for one workspace, and close them. This is the only place that wires."""
