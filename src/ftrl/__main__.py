"""``python -m ftrl``."""

from ftrl.cli import main

if __name__ == "__main__":
    main()
