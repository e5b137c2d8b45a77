"""`--detector` and `--segmenter`: a model's raw outputs as the results that Vision and Xcode know."""
