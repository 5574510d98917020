"""``python -m pystruct_align`` is the ``pystruct-align`` command."""

from .cli import main

if __name__ == "__main__":
    main()
