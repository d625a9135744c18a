"""The markdown format of cards: parameters, commands, sections, and advice on writing them well."""
