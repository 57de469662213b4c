from jaxcomm.cli import main

raise SystemExit(main())
