"""Ranks files for a question: first from the index, then by reading the best of them."""

from __future__ import annotations

import math
import posixpath
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple

from codebase.index import Index
from codebase.links import language_of
from codebase.outline import Symbol
from codebase.project_files import is_within
from codebase.question import Concept, concepts_in
from codebase.terms import WORD, count_terms, word_terms

# What one occurrence of a term is worth in each place, against one in the body of a file of average length.
NAME_WORTH, HEAD_WORTH = 2.0, 3.0
SATURATION, LENGTH_EFFECT = 3.0, 0.6  # BM25's k1 and b
FILE_NAME_WORTH, FOLDER_WORTH = 0.6, 0.3  # added after saturation, where a body can give at most 1
PASSAGE_WORTH, SYMBOL_WORTH = 0.7, 0.3  # for terms that stand together in a few lines, or in one name
PASSAGE_LINES = 3
IMPORTER_WORTH = 0.03  # for each doubling of the files that import one
SIDELINE_WORTH = 0.4  # tests, examples and text that is no code, unless the question asks for them
FILES_TO_READ = 20

TEST_PATH = re.compile(r"(?:^|[/_.])(?:tests?|specs?|testdata|fixtures)[/_.]|Tests?\.java$")
COPIED_PATH = re.compile(r"(?:^|/)(?:_?vendor|third_party|examples?|dist)/|[.-]lock\b|\.min\.")
ABOUT_TESTS = re.compile(r"\b(?:tests? (?:for|of|that|covers?)|(?:which|what|the) tests|tested|specs? for)\b", re.I)
PROSE_AND_DATA = (".md", ".rst", ".txt", ".json", ".jsonl", ".csv", ".xml", ".html", ".svg", ".log", ".po", ".map")


class Hit(NamedTuple):
    path: str
    score: float
    symbols: list[Symbol]  # best first
    line: int  # the line that matches best, or 0
    text: str


def is_test(path: str) -> bool:
    return bool(TEST_PATH.search(path))


class Search:
    """One question put to one index."""

    def __init__(self, index: Index, question: str, within: str = "") -> None:
        self.within = within
        self.index, self.wants_tests = index, bool(ABOUT_TESTS.search(question))
        self.scores: dict[str, float] = defaultdict(float)
        self._importers = index.importer_counts()
        self._mean_length = max(sum(index.lengths.values()) / max(len(index.lengths), 1), 1)
        self._path_terms = {path: _path_terms(path) for path in index.lengths}
        self._worth: dict[str, dict[int, float]] = defaultdict(dict)  # of a term, to each concept that it stands for
        for number, concept in enumerate(concepts_in(question)):
            self._add_concept(number, concept)

    def score(self, path: str) -> float:
        return self.scores.get(path, 0) * self._prior(path)

    def best(self) -> list[Hit]:
        inside = [path for path in self.scores if is_within(path, self.within)]
        candidates = sorted(inside, key=lambda path: (-self.score(path), path))[:FILES_TO_READ]
        return sorted(map(self.read, candidates), key=lambda hit: -hit.score)

    def _add_concept(self, number: int, concept: Concept) -> None:
        """A file gets the score of the concept's best term. An abbreviation must be a name somewhere to count."""
        best: dict[str, float] = defaultdict(float)
        found = {term: self._strengths(term, abbreviated=fit < 1) for term, fit in concept.terms.items()}
        holders = max(len(found[term]) for term, fit in concept.terms.items() if fit == 1)
        for term, strengths in found.items():
            rarity = math.log(1 + len(self.index.lengths) / max(len(strengths), holders, 1))
            worth = self._worth[term][number] = concept.weight * concept.terms[term] * rarity
            for path, strength in strengths.items():
                best[path] = max(best[path], worth * strength)
        for path, score in best.items():
            self.scores[path] += score

    def _strengths(self, term: str, abbreviated: bool) -> dict[str, float]:
        strengths: dict[str, float] = defaultdict(float)
        for path, body, names, head in self.index.postings(term):
            dilution = 1 - LENGTH_EFFECT + LENGTH_EFFECT * self.index.lengths[path] / self._mean_length
            count = (body + NAME_WORTH * names) / dilution + HEAD_WORTH * min(head, 2)
            if names or not abbreviated:
                strengths[path] = count / (count + SATURATION)
        for path, (name, name_terms, folder_terms) in self._path_terms.items():
            if term in name_terms or len(term) > 3 and (name.startswith(term) or term in name and path in strengths):
                strengths[path] += FILE_NAME_WORTH
            elif term in folder_terms:
                strengths[path] += FOLDER_WORTH
        return strengths

    def _prior(self, path: str) -> float:
        sidelined = (is_test(path) != self.wants_tests, COPIED_PATH.search(path), path.endswith(PROSE_AND_DATA))
        central = 1 + IMPORTER_WORTH * math.log2(1 + self._importers.get(path, 0))
        return central * SIDELINE_WORTH ** sum(map(bool, sidelined))

    def read(self, path: str, inside: Symbol | None = None) -> Hit:
        lines = self.index.lines(path)
        if inside:
            lines = [""] * (inside.first - 1) + lines[inside.first - 1 : inside.last]
        words = {word for word in set(WORD.findall("\n".join(lines))) if self._cover([word])}
        found = {n: hits for n, line in enumerate(lines, 1) if (hits := words.intersection(WORD.findall(line)))}
        passages = {
            number: self._cover([word for near in range(PASSAGE_LINES) for word in found.get(number + near, ())])
            for number in found
        }
        start = max(passages, key=passages.__getitem__, default=0)
        number = max(range(start, start + PASSAGE_LINES), key=lambda near: self._cover(found.get(near, ())))
        named = {symbol: self._cover([symbol.short_name]) for symbol in self.index.symbols(path)}
        fitting = [symbol for symbol in named if named[symbol]]
        fitting.sort(key=lambda symbol: (-named[symbol] - self._inside(symbol, passages), symbol.last - symbol.first))
        together = PASSAGE_WORTH * passages.get(start, 0) + SYMBOL_WORTH * max(named.values(), default=0)
        score = self.score(path) + together * self._prior(path)
        return Hit(path, score, fitting, number, lines[number - 1].strip() if number else "")

    @staticmethod
    def _inside(symbol: Symbol, passages: dict[int, float]) -> float:
        return max((passages.get(line, 0) for line in range(symbol.first, symbol.last + 1)), default=0)

    def _cover(self, words: Iterable[str]) -> float:
        """How much of the question some words hold. Each concept counts once."""
        best: dict[int, float] = {}
        for word in words:
            for term in word_terms(word):
                for concept, worth in self._worth.get(term, {}).items():
                    best[concept] = max(best.get(concept, 0), worth)
        return sum(best.values())


def _path_terms(path: str) -> tuple[str, Container[str], Container[str]]:
    """A file's name, its terms, and those of its folders. A package's main file goes by its folder's name."""
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    if name in ("__init__", "index", "mod") and language_of(path) and folder:
        folder, name = posixpath.split(folder)
    return name.lower(), count_terms(name), count_terms(folder)
