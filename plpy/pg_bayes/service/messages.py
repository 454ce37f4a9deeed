"""The request and response bodies. The OpenAPI description is generated from them."""

from typing import Annotated, Any

from msgspec import Meta, Struct

Doc = Annotated[
    str | list[str] | dict[str, Any],
    Meta(description="Text, its tokens, or an object for a model with fields."),
]
Label = str | bool | int
Probability = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0, le=1_000_000)]


class BaseRequest(Struct, forbid_unknown_fields=True):
    pass


class DocumentRequest(BaseRequest):
    doc: Doc | None = None
    text: Annotated[str | None, Meta(description="An alias of doc.")] = None


class Classify(DocumentRequest):
    min_probability: Probability | None = None
    among: list[Label] | None = None
    top: Count | None = None


class Tags(DocumentRequest):
    threshold: Probability | None = None
    min_tags: Count | None = None
    max_tags: Count | None = None


class Explain(DocumentRequest):
    label: Label | None = None
    versus: Label | None = None


class Recommend(BaseRequest):
    candidates: list[str | dict[str, Any]]
    context: str | dict[str, Any] | None = None
    positive: Label | None = None
    top: Count | None = None


class Classified(Struct):
    label: Annotated[str | None, Meta(description="Null if the model abstains.")]
    scores: dict[str, float]


class Tagged(Struct):
    tags: list[str]


class Evidence(Struct):
    token: Annotated[str | None, Meta(description="Null for the prior.")]
    evidence: float | str


class Explained(Struct):
    evidence: list[Evidence]


class Candidate(Struct):
    candidate: str | dict[str, Any]
    probability: float | None


class Ranked(Struct):
    candidates: list[Candidate]


class Failure(Struct):
    error: str
    hint: str | None = None
    sqlstate: str | None = None
