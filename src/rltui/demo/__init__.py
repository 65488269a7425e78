"""`rltui demo`: two bundled runs, their live replay, and the sweeps that produced them."""
