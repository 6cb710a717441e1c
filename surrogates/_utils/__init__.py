"""Infrastructure that does not depend on the mathematics: compilation, parallelism, files and checks."""
