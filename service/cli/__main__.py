"""`python -m service.cli`, for hosts that install only the requirements."""

from service.cli import main

main(prog_name="gapless")
