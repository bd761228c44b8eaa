import sys

from flowlaw.cli import main

sys.exit(main())
