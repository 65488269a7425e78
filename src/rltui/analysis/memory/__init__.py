"""Estimates the memory that trials need."""
