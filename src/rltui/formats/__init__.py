"""Bytes to records. Nothing here knows which framework wrote them."""
