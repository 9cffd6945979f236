croft_inspector(record hooks.c session.c)
