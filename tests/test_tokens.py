import random

import pytest

from capabilities.common.tokens import MAX_TOKEN_CHARS, TOKEN, estimate_tokens, fitting_length

# The counts are those of the Llama 3 tokenizer.
COUNTED = [
    ("The committee met twice last spring and agreed that the old bridge should be repaired before winter.", 18),
    ("Der Ausschuss hat beschlossen, dass die alte Brücke noch vor dem Winter instand gesetzt wird.", 24),
    ("委员会去年春天开了两次会，决定在冬天之前修好这座旧桥。", 23),
    ("2026-03-12T14:04:19Z ERROR migrate[4471]: cannot reach 10.0.12.7:5432 after 3 tries", 36),
    ('{"id":88213,"status":"shipped","items":[{"sku":"A-17","price":12.5}],"paid":true}', 30),
    ("2012-01-02,10.9,10.6,2.8,4.5,rain\n2012-01-03,0.8,11.7,7.2,2.3,rain\n", 50),
    ("9bFlIkpYt5HfavHYMD5hzcS7hsPRxCcQPDRMQYnrLx571dR+RG/OwqPYEXNhEOV4G8zOppZ2LmEWxunJ", 54),
]


@pytest.mark.parametrize(("text", "count"), COUNTED)
def test_the_estimate_is_near_a_real_count(text, count):
    assert 0.75 * count <= estimate_tokens(text) <= 1.4 * count


@pytest.mark.parametrize("character", [" ", "\n", "\t", "a", "A", "7", "-", "я", "字", "\u00a0", "\0"])
def test_a_long_run_of_anything_costs_tokens(character):
    assert estimate_tokens(character * 11_000) >= 11_000 / MAX_TOKEN_CHARS


def test_tokens_tile_any_text_and_a_fitted_start_fits():
    rng = random.Random(1)
    for _ in range(500):
        text = "".join(
            rng.choices(["word", " ", "\r\n", "X", "_", "12", "é", "字", "😀", '":', "ж"], k=rng.randrange(60))
        )
        tokens, room = TOKEN.findall(text), rng.randrange(40)
        assert "".join(tokens) == text
        assert all(len(token) <= MAX_TOKEN_CHARS for token in tokens)
        assert estimate_tokens(text[: fitting_length(text, room)]) == min(room, len(tokens))
