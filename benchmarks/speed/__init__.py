"""rltui beside Ray and TensorBoard, at scale. See docs/speed.md."""
