"""rltui beside Ray and TensorBoard, at scale. See benchmarks/README.md."""
