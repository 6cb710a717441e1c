"""The entry point of `python -m surrogates`, which is equivalent to the `surrogates` command."""

from .cli import main

if __name__ == "__main__":
    main(prog_name="surrogates")
