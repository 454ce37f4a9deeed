"""A pickled scikit-learn pipeline behind the same framework and server as `pg-bayes serve`."""

import pickle
import sys
from pathlib import Path

import uvicorn
from litestar import Litestar, post
from msgspec import Struct


class ClassifyRequest(Struct):
    doc: str


class ClassifyResponse(Struct):
    label: str
    scores: dict[str, float]


def main(model_path: str, port: str) -> None:
    vectorizer, estimator = pickle.loads(Path(model_path).read_bytes())
    labels = estimator.classes_.tolist()

    @post("/models/default/classify", status_code=200)
    async def classify(data: ClassifyRequest) -> ClassifyResponse:
        probabilities = estimator.predict_proba(vectorizer.transform([data.doc]))[0].tolist()
        scores = dict(sorted(zip(labels, probabilities, strict=True), key=lambda item: -item[1]))
        return ClassifyResponse(next(iter(scores)), scores)

    uvicorn.run(Litestar([classify]), port=int(port), log_level="warning", access_log=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
