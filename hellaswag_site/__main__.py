import sys

from hellaswag_site.cli import main

sys.exit(main())
