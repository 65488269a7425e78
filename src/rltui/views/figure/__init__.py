"""Figures for a paper or a chat, drawn with matplotlib from the numbers that Compare shows."""
