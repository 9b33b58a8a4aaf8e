screen_sources = files('requirement.c', 'screen.c')
