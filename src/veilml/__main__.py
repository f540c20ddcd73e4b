from veilml.cli.app import main

main()
