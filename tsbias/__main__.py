from tsbias.cli import main

main(prog_name="tsbias")
