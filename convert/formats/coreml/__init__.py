"""Core ML, as a `.mlmodel` file or a `.mlpackage` folder."""
