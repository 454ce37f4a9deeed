"""The registry of parts, in the order in which they run."""

from typing import Any

from .accuracy import estimates, model_types, refinement, self_training, text
from .attachments import bulk_writes, concurrent_writes, online_calls, predictions, single_writes
from .harness.results import Part
from .resources import cache, maintenance, memory, scaling
from .storage import insert_latency, mixed_writes
from .throughput import (
    calls,
    clients,
    documents,
    frameworks,
    other_baselines,
    publishing,
    release,
    service,
    tables,
    training,
)

PARTS: dict[str, Part[Any]] = {
    "accuracy": text.ACCURACY,
    "tuned_accuracy": text.TUNED_ACCURACY,
    "model_types": model_types.MODEL_TYPES,
    "estimates": estimates.ESTIMATES,
    "self_training": self_training.SELF_TRAINING,
    "refinement": refinement.REFINEMENT,
    "tuned_refinement": refinement.TUNED_REFINEMENT,
    "refined_model_types": refinement.REFINED_MODEL_TYPES,
    "later_training": refinement.LATER_TRAINING,
    "refinement_cost": refinement.REFINEMENT_COST,
    "refinement_memory": refinement.REFINEMENT_MEMORY,
    "classify_from": tables.CLASSIFY_FROM,
    "classify": tables.CLASSIFY,
    "small_tables": tables.SMALL_TABLES,
    "document": documents.WARM_DOCUMENT,
    "cold_start": documents.COLD_START,
    "train_from": training.TRAIN_FROM,
    "evaluate": training.EVALUATE,
    "tune": training.TUNE,
    "other_baselines": other_baselines.OTHER_BASELINES,
    "calls": calls.CALLS,
    "clients": clients.CLIENTS,
    "frameworks": frameworks.FRAMEWORKS,
    "service": service.SERVICE,
    "published_document": publishing.PUBLISHED_DOCUMENT,
    "publish": publishing.PUBLISH,
    "sync": publishing.SYNC,
    "release": release.RELEASE,
    "fill_predictions": predictions.FILL_PREDICTIONS,
    "concurrent_writes": concurrent_writes.CONCURRENT_WRITES,
    "scoring_during_training": concurrent_writes.SCORING_DURING_TRAINING,
    "sustained_inserts": concurrent_writes.SUSTAINED_INSERTS,
    "online_calls": online_calls.ONLINE_CALLS,
    "single_writes": single_writes.SINGLE_WRITES,
    "bulk_writes": bulk_writes.BULK_WRITES,
    "insert_latency": insert_latency.INSERT_LATENCY,
    "mixed_writes": mixed_writes.MIXED_WRITES,
    "memory": memory.MEMORY,
    "cache_overflow": cache.CACHE_OVERFLOW,
    "cache_limit": cache.CACHE_LIMIT,
    "scaling": scaling.SCALING,
    "maintenance": maintenance.MAINTENANCE,
}
