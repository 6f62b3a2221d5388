"""Opens files and archives, and cuts their content into tables of unparsed cells."""
