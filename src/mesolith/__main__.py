from mesolith.cli import main

raise SystemExit(main())
