from uncttp.cli import main

main()
