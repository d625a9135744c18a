"""Proofs by what code worked out for the agent. The latest result comes first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from capabilities.engine.agent.claims.moments import When
from capabilities.engine.agent.claims.proofs import Claim, Proof, is_bare, is_settled
from capabilities.engine.agent.claims.results import Result
from capabilities.engine.agent.claims.search import (
    Place,
    Value,
    words_of,
)
from capabilities.engine.agent.claims.wording import (
    bears_on,
)


def quoted_line(result: Result, value: Value, claim: Claim) -> str | None:
    """The line of a result in which a quote stands that holds the value."""
    for place in itertools.chain.from_iterable(map(result.quoted, claim.quotes)):
        span = claim.find(place, value)
        if not span or not is_settled(value, place.block, span):
            continue
        line = result.line_of(place, span[0])
        if not is_bare(place, span) or (isinstance(value, Decimal) and bears_on(line, claim.asked)):
            return line
    return None


def by_result(results: list[Result], value: Value, claim: Claim) -> Proof | None:
    results = [result for result in results if not result.is_given(value)]
    quoted = words_of(" ".join(claim.quotes))
    rows = [(result, row) for result in results for row in result.rows_with(value)]
    if rows:
        result, row = max(rows, key=lambda pair: len(quoted & words_of(f"{pair[0].statement} {pair[1]}")))
        proof = Proof.of(result, row)
        is_open = isinstance(value, When) and not is_settled(value, row, Place.of(row).find(value) or (0, 0))
        return replace(proof, check="located") if is_open else proof
    for result in results:
        if line := quoted_line(result, value, claim):
            return Proof.of(result, line)
    return None


def by_absence(results: list[Result], claim: Claim) -> Proof | None:
    """A search that found nothing: the one that the quote names, or else the nearest to what was asked."""
    about = words_of(" ".join([claim.asked, *claim.quotes]))
    empty = [result for result in results if result.is_empty]
    result = max(empty, key=lambda result: len(about & words_of(result.statement)), default=None)
    return Proof.of(result, (result.lines or [result.tally])[0]) if result else None


def quoted_results(results: list[Result], claim: Claim) -> Iterator[tuple[Place, Proof]]:
    """Each quote that stands in a result, or that names its count."""
    for result, quote in itertools.product(results, claim.quotes):
        if result.count is not None and Place.of(quote).find(result.tally):
            yield Place.of(f"{result.statement} {result.tally}"), Proof.of(result, result.tally)
        elif place := next(result.quoted(quote), None):
            yield place, Proof.of(result, result.line_of(place, place.spans[0][0]))
