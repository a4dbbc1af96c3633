"""`python -m alphafair` is the `alphafair` command."""

import sys

from alphafair.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
