"""Shell text in, a verdict and a rewrite out."""
