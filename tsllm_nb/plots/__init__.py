"""Figures for fitted models."""
