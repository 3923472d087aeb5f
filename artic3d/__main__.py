from artic3d.cli import main

main()
