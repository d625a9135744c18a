"""A tiny agent's checked fields and their evidence, as a digest has them."""

from __future__ import annotations

from dataclasses import replace

from capabilities.common.jsondata import text_of
from capabilities.engine.agent.claims.checker import Checker
from capabilities.engine.agent.claims.proofs import Proof
from capabilities.engine.agent.state import Findings
from capabilities.engine.cards.model import Param
from capabilities.engine.digest import Evidence


def line_range(evidence: Evidence) -> range:
    first, _, last = evidence.lines.partition("-")
    return range(int(first), int(last or first) + 1)


def covers(outer: Evidence, inner: Evidence) -> bool:
    lines = line_range(inner)
    return lines[0] in line_range(outer) and lines[-1] in line_range(outer) and inner.text.strip("…") in outer.text


def shared_evidence(proof: Proof, everyone: list[Proof]) -> Evidence:
    """Proofs that overlap get the very same text, which a reply then shows once."""
    if proof.result:
        rows = [other.evidence.text for other in everyone if other.result is proof.result]
        return proof.result.evidence(list(dict.fromkeys(rows)))
    wider = [other.evidence for other in everyone if not other.result and covers(other.evidence, proof.evidence)]
    return max(wider, key=lambda evidence: len(evidence.text))


def evidence_of(proofs: dict[str, list[Proof]]) -> list[Evidence]:
    """Each field's evidence once. Where a text bears out one item and leaves another open, it is marked as open."""
    everyone = [proof for own in proofs.values() for proof in own]
    distinct = list(dict.fromkeys(everyone))
    checks: dict[Evidence, str] = {}
    for name, own in proofs.items():
        for proof in own:
            evidence = replace(shared_evidence(proof, distinct), field=name)
            if evidence not in checks or proof.check == "located":
                checks[evidence] = proof.check
    return [replace(evidence, check=check) for evidence, check in checks.items()]


def note_shortfall(findings: Findings, value: object, proofs: list[Proof]) -> None:
    """A figure from one page of several is not the whole answer, nor is a list from some of a statement's rows."""
    for result in filter(None, (proof.result for proof in proofs)):
        if result.code == "more_pages":
            findings.code = result.code
            findings.advice = result.advice
        elif result.code == "too_large" and isinstance(value, list) and len(value) >= len(result.rows):
            findings.code = result.code
            findings.advice = f"The list is of the first of {result.tally}. Expand with its sql for the rest."


def check_all(checker: Checker, claims: list[tuple[Param, object]], summary: str) -> Findings:
    findings = Findings()
    proofs = {}
    for wanted, claim in claims:
        value, found = checker.check(wanted, claim)
        if found:
            findings.fields[wanted.name] = value
            proofs[wanted.name] = found
            note_shortfall(findings, value, found)
            continue
        findings.missing.append(wanted.name)
        if value is not None:
            findings.dropped.append(wanted.name)
    findings.evidence = evidence_of(proofs)
    findings.unverified = [name for name, found in proofs.items() if any(proof.check == "located" for proof in found)]
    checked = "\n".join(map(text_of, findings.fields.values()))
    # A model that leaves a field empty often still guesses at it in its summary.
    if not findings.dropped and checker.supports(summary, checked, with_names=bool(findings.missing)):
        findings.summary = summary
    return findings
