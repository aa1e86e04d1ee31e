"""Readings go to the sink: all of them, or only their changes."""

ALGORITHMS = {"collect": "raw", "send-on-change": "on_change"}
