"""`python -m pulse`."""

from pulse_io.launcher import main

if __name__ == "__main__":
    main()
