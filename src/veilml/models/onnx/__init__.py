"""Models as ONNX graphs, in double precision. Needs the extra `onnx`."""
