"""The job behind `tune`: which settings to try, and which to choose.

It changes one setting at a time. Trials are compared by their calibrated log loss, which follows
accuracy and is much less noisy.
"""

from __future__ import annotations

from math import sqrt
from typing import TYPE_CHECKING

from ..algorithms import ALGORITHMS, get_algorithm
from ..errors import InputError, validate_condition
from ..evaluation.examples import deduplicate_examples
from ..features.doc_types import TEXT_TYPES
from ..features.tokenizers.characters import has_accents
from ..settings.validation import resolve_settings, validate_refinable
from .trials import Candidate, Trials

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any

    from ..cache.cached_model import CachedModel
    from ..cache.jobs import Job
    from ..cache.session import Session
    from ..evaluation.examples import Examples
    from ..settings.model_settings import Settings

    Chain = list[dict[str, Any]]

_ALPHAS = [0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]
# In longer documents, character n-grams add little but size and time.
_MAX_LENGTH_FOR_CHARS = 400
_MIN_RELATIVE_IMPROVEMENT = 0.001
# The fixed cost of classifying a document. `relative_cost` is estimated, so that it is repeatable.
_CALL_COST_IN_TOKENS = 25


def tune_model(
    session: Session, model: CachedModel, examples: Examples, refine: bool = False
) -> Job[dict[str, Any]]:
    settings = model.settings
    if refine:
        validate_refinable(ALGORITHMS[0], bool(settings.scope_kind))
    examples = yield from deduplicate_examples(settings, examples)
    labels = {label for each in examples.parse_label_sets(settings).values() for label in each}
    validate_condition(
        len(labels) >= 2 - settings.multilabel,
        "there is nothing to tune on: the rows have too few labels to distinguish",
        "Pass rows with two labels or more.",
    )
    search, chain = _Search(session, settings, examples), settings.chain
    words = _select_words(chain) if search.has_text else chain
    if refine:
        return {"rows": (yield from _tune_with_layer(search, words))}
    name = str(settings.stored["algorithm"])
    current = yield from search.run_trials([Candidate(name, chain, settings.alpha, settings.tfidf)])
    by_algorithm = yield from search.tune_algorithms(words)
    # The default algorithm copes best with overlapping tokens, so chains are tuned with it.
    best = yield from search.tune_tokenizers(by_algorithm[0])
    leader = min(by_algorithm, key=_get_loss)
    if not _is_tied(by_algorithm[0], leader):
        yield from search.run_trials([leader.replace_settings(chain=best.chain)])
        yield from search.tune_alpha(leader)
    ranked = sorted(search.trials.completed.values(), key=_get_loss)
    return {"rows": _list_trials(ranked, _choose_candidate(ranked, current), by_algorithm[0])}


def _tune_with_layer(search: _Search, words: Chain) -> Job[list[dict[str, Any]]]:
    """A fit is slow, so the counts alone choose the word options, and few settings get a layer."""
    default = search.list_candidates(ALGORITHMS[0], words)[0]
    counts_best = yield from search.tune_tokenizers((yield from search.tune_alpha(default)))
    first = {key: value for key, value in counts_best.chain[0].items() if key != "share"}
    chains = [words, [first], *search.list_chains(first)] if search.has_text else [words]
    trials = search.trials
    search.trials = Trials(trials.session, trials.settings, trials.examples, refines=True)
    candidates = [default.replace_settings(chain=chain) for chain in chains]
    baseline = yield from search.run_trials(candidates[:1])
    best = yield from search.run_trials([*candidates, counts_best.replace_settings()])
    best = yield from search.tune_alpha(best)
    return _list_trials(sorted(search.trials.completed.values(), key=_get_loss), best, baseline)


class _Search:
    def __init__(self, session: Session, settings: Settings, examples: Examples) -> None:
        self.settings, self.trials = settings, Trials(session, settings, examples)
        fields = settings.reader.fields
        docs = zip(examples.docs, examples.doc_types)
        self.has_text = (
            any(field.text for field in fields.fields)
            if fields
            else all(doc_type in TEXT_TYPES or doc[0] == '"' for doc, doc_type in docs)
        )

    def run_trials(self, candidates: Iterable[Candidate]) -> Job[Candidate]:
        """Return the best of the candidates."""
        results = []
        for candidate in candidates:
            results.append((yield from self.trials.run(candidate)))
            yield {"progress": f"settings tried: {len(self.trials.completed)}"}
        return min(results, key=_get_loss)

    def list_candidates(self, algorithm: str, chain: Chain) -> list[Candidate]:
        """Return the points of the algorithm's tuning grid that are valid for this model."""
        fixed = {name: getattr(self.settings, name) for name in ("multilabel", "prior", "fields")}
        candidates = []
        for point in get_algorithm(algorithm).tuning_grid:
            try:
                values = resolve_settings({**point, **fixed, "algorithm": algorithm})
            except InputError:
                continue
            if point.items() <= values.items():
                candidates.append(Candidate(algorithm, chain, values["alpha"], values["tfidf"]))
        return candidates

    def tune_algorithms(self, chain: Chain) -> Job[list[Candidate]]:
        """Return each applicable algorithm's best trial, that of the default first."""
        results: list[Candidate] = []
        for algorithm in ALGORITHMS:
            if candidates := self.list_candidates(algorithm, chain):
                best = yield from self.run_trials(candidates)
                results.append(best if results else (yield from self.tune_alpha(best)))
        return results

    def tune_alpha(self, start: Candidate) -> Job[Candidate]:
        lower = [alpha for alpha in reversed(_ALPHAS) if alpha < start.alpha]
        higher = [alpha for alpha in _ALPHAS if alpha > start.alpha]
        directions = [[start.replace_settings(alpha=a) for a in each] for each in (lower, higher)]
        return (yield from self.run_line_search(start, directions))

    def tune_tokenizers(self, start: Candidate) -> Job[Candidate]:
        """Return the best chain, with the best shares and alpha for it."""
        for option, value in self.list_word_options(start.chain[0]):
            changed = start.replace_settings(chain=[{**start.chain[0], option: value}])
            result = yield from self.run_trials([changed])
            start = start if _is_tied(start, result) else result
        chains = [start.replace_settings(chain=chain) for chain in self.list_chains(start.chain[0])]
        best = yield from self.run_trials([start, *chains])
        every_index = range(len(best.chain))
        groups: list[Sequence[int]] = []
        if chains and len(best.chain) > 1:
            # Many tokens outweigh the prior, and scaling all the shares restores its influence.
            groups = [every_index, *[[index] for index in every_index[1:]], every_index]
        for group in groups:
            factors = (0.5, 0.25), (2, 4)
            directions = [
                [_scale_shares(best, group, factor) for factor in each] for each in factors
            ]
            best = yield from self.run_line_search(best, directions)
        return (yield from self.tune_alpha(best))

    def run_line_search(
        self, start: Candidate, directions: list[list[Candidate]]
    ) -> Job[Candidate]:
        """Follow the first direction that improves on `start`, for as long as it does."""
        best = start = yield from self.run_trials([start])
        for direction in directions:
            for candidate in direction if best is start else []:
                result = yield from self.run_trials([candidate])
                if _get_loss(result) >= _get_loss(best) * (1 - _MIN_RELATIVE_IMPROVEMENT):
                    break
                best = result
        return best

    def list_word_options(self, words: dict[str, Any]) -> list[tuple[str, bool]]:
        """Return the changes to the options of `words` that could change the sample's tokens."""
        if not self.has_text or words["type"] != "words":
            return []
        options = [] if words.get("punctuation") else [("punctuation", True)]
        if words.get("fold_accents", True) and has_accents(self.trials.examples.docs):
            options.append(("fold_accents", False))
        return options

    def list_chains(self, words: dict[str, Any]) -> list[Chain]:
        if not self.has_text:
            return []
        options = words if words["type"] == "words" else {}
        pairs = [words, {**options, "type": "pairs"}]
        if self.trials.mean_length > _MAX_LENGTH_FOR_CHARS:
            return [pairs]
        # A word gives several character n-grams, which would otherwise outweigh it.
        chars = [{"type": "chars", "n": n, "share": share} for n, share in ((3, 0.5), (5, 0.25))]
        return [pairs, [*pairs, *chars, {**options, "type": "opening", "share": 2}]]


def _select_words(chain: Chain) -> Chain:
    """Return the model's own word tokenizer, with its options."""
    own = next((spec for spec in chain if spec["type"] in ("words", "regex")), None)
    return [{**(own or {"type": "words"}), "share": 1}]


def _scale_shares(candidate: Candidate, indices: Sequence[int], factor: float) -> Candidate:
    chain = [
        {**spec, "share": min(spec.get("share", 1) * factor, 100)} if index in indices else spec
        for index, spec in enumerate(candidate.chain)
    ]
    return candidate.replace_settings(chain=chain)


def _get_loss(candidate: Candidate) -> float:
    return float(candidate.metrics["log_loss"] or 0.0)


def _is_tied(candidate: Candidate, best: Candidate) -> bool:
    """Return whether the candidate is within a standard error of the best, paired by document.

    With no errors that is nearly 0, so a difference of 1 in the total log loss is also a tie.
    """
    differences = candidate.losses - best.losses
    return bool(differences.sum() <= max(differences.std() * sqrt(len(differences)), 1.0))


def _choose_candidate(ranked: list[Candidate], current: Candidate) -> Candidate:
    """Return the smallest of the best candidates that are as accurate as the current settings."""
    eligible = [each for each in ranked if each.metrics["accuracy"] >= current.metrics["accuracy"]]
    tied = [each for each in eligible if _is_tied(each, eligible[0])]
    return min(tied, key=lambda each: (each.token_count, each is not current))


def _list_trials(
    ranked: list[Candidate], chosen: Candidate, baseline: Candidate
) -> list[dict[str, Any]]:
    """`baseline` has the tokens of the default model."""
    baseline_cost = _CALL_COST_IN_TOKENS + baseline.tokens_per_document
    return [
        {
            **each.metrics,
            **each.get_settings(),
            "rank": rank,
            "chosen": each is chosen,
            "tokens": each.token_count,
            "relative_cost": (_CALL_COST_IN_TOKENS + each.tokens_per_document) / baseline_cost,
        }
        for rank, each in enumerate(ranked, 1)
    ]
