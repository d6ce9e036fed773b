"""`python -m ftjax`, the same as the `ftjax` command."""

import sys

from ftjax.cli import main

sys.exit(main())
