"""Seeded random JSON that is made of a protocol's own words, so that it gets past the first check."""

ODD_VALUES = [None, True, False, 0, -1, 2.5, 10**30, "", " ", "\n", "🌊", "\ud800", "\x00", "x" * 3000, [], {}]


def random_json(dice, words, depth=3):
    roll = dice.random()
    if depth and roll < 0.4:
        return {dice.choice(words): random_json(dice, words, depth - 1) for _ in range(dice.randint(1, 5))}
    if depth and roll < 0.55:
        return [random_json(dice, words, depth - 1) for _ in range(dice.randint(1, 3))]
    return dice.choice(words if roll < 0.8 else ODD_VALUES)


def damaged(dice, value, words):
    """A sound value with some of its parts dropped or replaced."""
    if dice.random() < 0.08:
        return random_json(dice, words, 2)
    if isinstance(value, dict):
        return {key: damaged(dice, item, words) for key, item in value.items() if dice.random() > 0.04}
    return [damaged(dice, item, words) for item in value] if isinstance(value, list) else value
