import sys

from kinelm.cli import main

sys.exit(main())
