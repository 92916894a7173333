"""Series in memory, in files and in the archives."""
