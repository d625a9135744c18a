"""The parts of `import`: reading hosts' config files, writing cards from schemas, and keeping track of both."""
