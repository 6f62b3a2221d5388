from phish_assets.cli import main

main()
