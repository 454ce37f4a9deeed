"""A connection's cached models, kept equal to what its snapshot sees and within a size limit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..settings.model_settings import Settings
from ..stored_json import split_object
from .cached_model import CachedModel
from .writes import WriteTracker

if TYPE_CHECKING:
    from typing import Any

    from ..features.batch_tokenizer import BatchTokenizer
    from ..features.fields import ValueCache
    from .classifier import Classifier

    # The model's name, the document's type, the caller and the snapshot key.
    AccessKey = tuple[str, int, str, bytes]
    # The result of bayes._get_engine_settings.
    StoredSettings = list[Any]

MIN_GC_BYTES = 4 * 1024 * 1024
_MAX_ACCESS_KEYS = 64
_MAX_PARSED_SETTINGS = 16


class _Classifiers(dict):  # type: ignore[type-arg]
    """Maps an access key to its classifier, which is built for the key's second call."""

    def __init__(self, access_cache: dict[AccessKey, CachedModel]) -> None:
        self.access_cache = access_cache

    def __missing__(self, key: AccessKey) -> Classifier:
        model = self.access_cache[key]
        from .classifier import get_classifier

        classifier = self[key] = get_classifier(model, key[1])
        return classifier


class Session:
    def __init__(self) -> None:
        # By id, the least recently used first.
        self.models: dict[int, CachedModel] = {}
        self.limit_bytes = 0
        # A lower bound on the free space, which is measured again when it reaches zero.
        self.available_bytes = 0
        # The size of the models that were evicted since garbage was last collected.
        self.evicted_bytes = 0
        # The calls that need no table read. A definer function has authorized each key.
        self.access_cache: dict[AccessKey, CachedModel] = {}
        self.classifiers = _Classifiers(self.access_cache)
        self.writes = WriteTracker()
        self.value_cache: ValueCache = []
        self.parsed_settings: list[tuple[StoredSettings, Settings]] = []
        self.settings_by_key: dict[str, Settings] = {}
        # Work that spans several calls. Later packages define the types.
        self.compaction: Any = None
        self.job: Any = None
        self.last_notice_time = 0.0
        self.batch_tokenizer: BatchTokenizer | None = None

    def get_settings(self, stored: StoredSettings) -> Settings:
        """Return the parsed settings. Calls come in runs for a few models, so they are cached."""
        for cached, settings in self.parsed_settings:
            if cached == stored:
                return settings
        values = {**split_object(stored[0]), **dict(zip(stored[1::2], stored[2::2]))}
        settings = Settings(values, self.value_cache)
        self.parsed_settings = [(stored, settings), *self.parsed_settings[:_MAX_PARSED_SETTINGS]]
        return settings

    def cache_access(self, key: AccessKey, model: CachedModel) -> None:
        if len(self.access_cache) >= _MAX_ACCESS_KEYS:
            self.clear_access_cache()
        self.access_cache[key] = model

    def clear_access_cache(self) -> None:
        self.access_cache.clear()
        self.classifiers.clear()

    def get_compactor_max_delta_id(self, model_id: int, version: str) -> int:
        model = self.models.get(model_id)
        return model.compactor_max_delta_id if model and model.version == version else 0

    def sync_model(
        self,
        model_id: int,
        version: str,
        settings: StoredSettings,
        delta_ids: list[int],
        limit_bytes: int,
    ) -> list[int] | None:
        """Return the 1-based indices of the visible deltas that the cache lacks.

        The ids of the compactor's transaction are negated, and start at its cached maximum. None
        means that the snapshot is older than that maximum, and that the call must be repeated.
        """
        if limit_bytes != self.limit_bytes:
            self.limit_bytes, self.available_bytes = limit_bytes, 0
        model = self.models.pop(model_id, None)
        if model is not None:
            last_id = -model.compactor_max_delta_id
            is_same = model.version == version
            if (
                is_same
                and (not last_id or last_id in delta_ids)
                and model.delta_ids <= {*delta_ids}
            ):
                self.models[model_id] = model
                return [
                    index
                    for index, delta_id in enumerate(delta_ids, 1)
                    if delta_id not in model.delta_ids and delta_id != last_id
                ]
            # An older snapshot could reuse the pages, but is too rare to be worth it.
            self._evict_model(model)
            if is_same and last_id:
                return None
        self.collect_garbage()
        model = CachedModel(self.get_settings(settings), version, self.add_memory_usage)
        self.models[model_id] = model
        self.add_memory_usage(model, model.get_size())
        return list(range(1, len(delta_ids) + 1))

    def add_delta(self, model_id: int, delta_id: int, delta: bytes) -> None:
        self.clear_access_cache()
        model = self.models[model_id]
        model.add_delta(delta)
        if delta_id < 0:
            model.compactor_max_delta_id = -delta_id
        else:
            model.delta_ids.add(delta_id)

    def get_used_bytes(self) -> int:
        return sum([model.get_size() for model in self.models.values()])

    def _drop_scorers(self, model: CachedModel) -> None:
        self.clear_access_cache()
        model.drop_scorers()

    def _evict_model(self, model: CachedModel) -> None:
        self.evicted_bytes += model.get_size()
        self._drop_scorers(model)

    def collect_garbage(self) -> None:
        """Run the cycle collector if `evicted_bytes` exceeds an eighth of `limit_bytes`.

        Scorers contain reference cycles, and CPython triggers collection by object count, not size.
        """
        if self.evicted_bytes > max(self.limit_bytes // 8, MIN_GC_BYTES):
            import gc

            gc.collect()
            self.evicted_bytes = 0

    def add_memory_usage(self, model: CachedModel, size: int) -> None:
        self.available_bytes -= size
        if self.available_bytes < 0:
            self.evict_models(model)

    def evict_models(self, active_model: CachedModel) -> None:
        """Evict what no call can be waiting for: the other models, then derived evidence."""
        used_bytes, limit = self.get_used_bytes(), self.limit_bytes
        if used_bytes > limit:
            for model_id, model in list(self.models.items()):
                if used_bytes > limit * 3 // 4 and model is not active_model:
                    used_bytes -= model.get_size()
                    self._evict_model(self.models.pop(model_id))
            if used_bytes > limit:
                used_bytes -= active_model.scorer_bytes
                self._drop_scorers(active_model)
        self.available_bytes = limit - used_bytes

    def trim_pages(self, model: CachedModel) -> None:
        """Leave half of the cache for evidence and arrays. Evidence also grows between calls."""
        if model.fixed_bytes + model.page_bytes > self.limit_bytes // 2:
            model.drop_pages()
            self.available_bytes = 0

    def evict_pages(self, model: CachedModel) -> None:
        """Shrink the model to the limit after a call, which may have exceeded it."""
        self.trim_pages(model)
        if model.array_bytes > self.limit_bytes // 2:
            model.drop_batch_scorers()
        if model.fixed_bytes > self.limit_bytes:
            model.scopes, model.pending = {}, {}
            model.version, model.fixed_bytes = "", 0
            self._drop_scorers(model)
