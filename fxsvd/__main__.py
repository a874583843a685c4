"""`python -m fxsvd`."""

from fxsvd.cli import main

if __name__ == "__main__":
    main()
