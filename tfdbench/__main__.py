from tfdbench.cli.main import main

main(prog_name="tfdbench")
