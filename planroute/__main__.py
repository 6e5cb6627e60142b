"""`python -m planroute`."""

from planroute.cli import main

main()
