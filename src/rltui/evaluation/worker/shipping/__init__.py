"""Exports a checkpoint's policy as an ONNX graph, and checks the graph against RLlib."""
