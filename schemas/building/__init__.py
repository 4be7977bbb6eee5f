"""The building: the installer's spreadsheet, the storeys' plans, and what is wrong with them."""
