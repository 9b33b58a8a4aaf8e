screen_sources = files('regex.c', 'requirement.c', 'screen.c', 'syntax.c')
