"""Generates JavaScript that scores a document from the counts, for `explain_formula`.

Tokens and labels appear only inside string literals, never as identifiers or in comments.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING

from ..algorithms.weighted_odds import TERM_SCALE
from ..features.display import build_token_formatter
from ..storage.token_format import get_field_prefix, get_tokenizer_index
from .platt import parse_sigmoids
from .scoped_scorer import SCOPE_WEIGHT

if TYPE_CHECKING:
    from .scoped_scorer import ScorerLike
    from .scorer import Scorer

_SUM = "function sum(values) { return values.reduce(function (a, b) { return a + b; }, 0); }"
_TFIDF = (
    "(1 + Math.log(token.times)) * (1 + Math.log((model.allDocuments + 1) / (token.documents + 1)))"
)
_LEARNED_PRIOR = """Math.log((model.documents[c] + model.priorSmoothing)
    / (sum(model.documents) + model.priorSmoothing * model.documents.length))"""
_SOFTMAX = """var odds = scores.map(function (s) {
  return Math.exp((s - best) * inverseTemperature);
});

// The best label's probability.
1 / sum(odds);"""
_SIGMOID = """
// The best label's probability, which is independent of the others'.
1 / (1 + Math.exp(-best));"""
_PLATT = """// Each label's calibration: a slope and an intercept for its log-odds.
var sigmoid = {}[scores.indexOf(best)];
best = sigmoid[0] * best + sigmoid[1];"""


def generate_javascript(scorer: ScorerLike, tokens: list[bytes]) -> str | None:
    """Return a script whose last expression is the best label's probability."""
    if not scorer.labels:
        return None
    layers = [layer for layer, _ in scorer.list_weighted_scorers()]
    algorithm = layers[0].algorithm
    columns = "label, then for each label's rest" if scorer.settings.multilabel else "label"
    blocks = [
        f"var labels = {_format_literal(scorer.labels)};\nvar alpha = {algorithm.alpha!r};",
        f"// The counts. Each list has a column for each {columns}.",
        *[_format_model(name, layer, tokens) for name, layer in zip(("shared", "scope"), layers)],
        _SUM,
        *algorithm.javascript_functions,
        f"function likelihood(model, token, c) {{{algorithm.javascript_term}\n}}",
        _format_score_function(layers[0]),
        *([_format_layer_function(scorer.settings.multilabel)] if layers[0].formula.layer else []),
        _format_results(scorer, len(layers) > 1),
        _format_probability(layers[0]),
    ]
    return "\n\n".join(blocks) + "\n"


def _format_literal(value: object) -> str:
    """The result is ASCII, and safe inside an HTML script element."""
    return json.dumps(value).replace("<", "\\u003c")


def _format_members(values: dict[str, object]) -> list[str]:
    return [f"{name}: {_format_literal(value)}" for name, value in values.items()]


def _format_model(variable: str, scorer: Scorer, tokens: list[bytes]) -> str:
    formula, totals = scorer.formula, scorer.algorithm.totals
    available = {
        "mass": formula.token_count_sums,
        "vocabulary": totals.vocabulary_size,
        "length": totals.document_length_sum,
        "allAbsent": formula.compute_absent_sums(),
    }
    model = {"documents": formula.documents, "priorSmoothing": int(formula.prior_smoothing)}
    model.update({name: available[name] for name in scorer.algorithm.javascript_totals})
    if formula.layer:
        model.update(
            countsFactors=formula.layer.counts_factors, intercepts=formula.layer.intercepts
        )
    if scorer.settings.tfidf:
        model["allDocuments"] = formula.document_count
    lines = [f"  {member}," for member in _format_members(model)]
    rows = [f"    {{{', '.join(_format_members(row))}}}," for row in _list_tokens(scorer, tokens)]
    return "\n".join([f"var {variable} = {{", *lines, "  tokens: [", *rows, "  ]", "};"])


def _list_tokens(scorer: Scorer, tokens: list[bytes]) -> list[dict[str, object]]:
    settings, formula, rows = scorer.settings, scorer.formula, []
    format_token = build_token_formatter(settings.tokenizer, "UTF8")
    for token, counts, occurrences in scorer.list_known_tokens(tokens):
        row = {
            "text": format_token(token),
            "times": occurrences,
            "share": settings.shares[get_tokenizer_index(token)],
            "counts": formula.get_column_counts(counts),
        }
        if settings.tfidf:
            row["documents"] = counts[formula.frequency_slot] / settings.weight_scale
        if formula.layer:
            row["layer"] = formula.layer.compute_layer_terms(token, counts)
        if formula.fields:
            row["fieldValues"], row["withField"] = formula.fields[get_field_prefix(token)]
        rows.append(row)
    return rows


def _format_score_function(scorer: Scorer) -> str:
    algorithm, base = scorer.algorithm, "prior(model, c)"
    if algorithm.prior_weight != 1:
        base = f"{algorithm.prior_weight} * {base}"
    if algorithm.scores_absent_tokens:
        base += " + model.allAbsent[c]"
    return f"""function prior(model, c) {{
  return {_LEARNED_PRIOR if scorer.settings.has_learned_prior else "0"};
}}

function score(model, c) {{
  return {base} + sum(model.tokens.map(function (token) {{
    var weight = token.share * {_TFIDF if scorer.settings.tfidf else "token.times"};
    return weight && weight * likelihood(model, token, c);
  }}));
}}"""


def _format_layer_function(multilabel: bool) -> str:
    normalizer = f"{TERM_SCALE} / Math.sqrt(model.tokens.length || 1)" if multilabel else "1"
    intercept = ("" if multilabel else "terms.length && ") + "model.intercepts[c]"
    return f"""// The margin layer. A token's `layer` is its weights times its present quality.
function refine(model, c, countsScore) {{
  var terms = model.tokens.map(function (token) {{ return token.share * token.layer[c]; }});
  var intercept = {intercept};
  return model.countsFactors[c] * countsScore + {normalizer} * sum(terms) + intercept;
}}"""


def _format_results(scorer: ScorerLike, has_scope: bool) -> str:
    def format_score(model: str, index: int) -> str:
        score = f"score({model}, {index})"
        if scorer.settings.multilabel:
            score = f"({score} - score({model}, {index + len(scorer.labels)}))"
        return f"refine({model}, {index}, {score})" if scorer.settings.refinement else score

    lines = [
        f"  {{label: {_format_literal(label)}, score: {format_score('shared', index)}"
        + (f" + {SCOPE_WEIGHT} * {format_score('scope', index)}}}," if has_scope else "},")
        for index, label in enumerate(scorer.labels)
    ]
    return "\n".join(["var results = [", *lines, "];"])


def _format_probability(scorer: Scorer) -> str:
    settings = scorer.settings
    lines = ["var scores = results.map(function (result) { return result.score; });"]
    if not settings.alpha:
        lines += [
            "var ruledOut = Math.max.apply(null, scores) === -Infinity;",
            "if (ruledOut) {",
            "  scores = labels.map(function (label, c) { return prior(shared, c); });",
            "}",
        ]
    lines.append("var best = Math.max.apply(null, scores);")
    if settings.multilabel:
        if settings.calibration:
            sigmoids = parse_sigmoids(settings.calibration)
            lines.append(_PLATT.format(_format_literal([sigmoids[c] for c in scorer.labels])))
        return "\n".join([*lines, _SIGMOID])
    lines.append("var known = shared.tokens.length;")
    lines.append(f"var inverseTemperature = {scorer.algorithm.javascript_inverse_temperature};")
    if scorer.formula.temperature != 1:
        lines.append(f"var temperature = {scorer.formula.temperature!r};")
        condition = "known" if settings.alpha else "known && !ruledOut"
        lines.append(f"if ({condition}) inverseTemperature /= temperature;")
    return "\n".join([*lines, _SOFTMAX])
