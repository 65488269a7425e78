"""Blocks of text and figures about a trial, a comparison or the doctor's findings."""
