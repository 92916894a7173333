"""The form for your own data."""
