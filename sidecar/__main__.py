from sidecar.frontends.cli import main

main()
