"""The operations that manage a whole model, and those that read the views."""

from collections.abc import Iterable

from .model_base import ModelBase
from .operations import operation
from .steps import Row, Steps
from .values import Label, to_label


class ManagementOperations(ModelBase):
    @operation
    def alter_model(
        self,
        alpha: float | None = None,
        prior: str | None = None,
        tfidf: bool | None = None,
        shares: Iterable[float] | None = None,
    ) -> Steps[None]:
        """Change the settings that affect only scoring. The counts are unchanged."""
        array = None if shares is None else "{" + ",".join(str(float(s)) for s in shares) + "}"
        return self._execute("alter_model", alpha=alpha, prior=prior, tfidf=tfidf, shares=array)

    @operation
    def drop_model(self, if_exists: bool | None = None, cascade: bool | None = None) -> Steps[None]:
        """Delete the model. `cascade` first detaches it from its tables."""
        return self._execute("drop_model", if_exists=if_exists, cascade=cascade)

    @operation
    def rename_model(self, new_name: str) -> Steps[None]:
        """Rename the model. This object then refers to `new_name`."""
        yield from self._execute("rename_model", new_name)
        self.name = new_name

    @operation
    def copy_model(self, new_name: str) -> Steps[None]:
        """Create the model `new_name` as a copy of this one."""
        return self._execute("copy_model", new_name)

    @operation
    def replace_model(self, source: str, force: bool | None = None) -> Steps[None]:
        """Replace this model's settings and counts with those of the model `source`."""
        return self._execute("replace_model", source, force=force)

    @operation
    def merge_model(self, source: str) -> Steps[None]:
        """Add the counts of the model `source` to this one."""
        return self._execute("merge_model", source)

    @operation
    def import_model(self, query: str) -> Steps[None]:
        """Create the model from `query`, which selects the lines of an export."""
        return self._execute("import_model", query)

    @operation
    def grant_model(self, role: str, privilege: str) -> Steps[None]:
        """Grant `privilege` on the model to `role`."""
        return self._execute("grant_model", role, privilege)

    @operation
    def revoke_model(self, role: str, privilege: str) -> Steps[None]:
        """Revoke `privilege` on the model from `role`."""
        return self._execute("revoke_model", role, privilege)

    @operation
    def rename_label(self, label: Label, new_name: Label) -> Steps[None]:
        """Rename `label`, or merge it into `new_name` if the model has that label."""
        return self._execute("rename_label", to_label(label), to_label(new_name))

    @operation
    def drop_label(self, label: Label) -> Steps[None]:
        """Remove `label` and its training."""
        return self._execute("drop_label", to_label(label))

    @operation
    def decay(self, factor: float) -> Steps[None]:
        """Multiply the weight of all training so far by `factor`."""
        return self._execute("decay", factor)

    @operation
    def prune(self, max_tokens: int) -> Steps[int]:
        """Keep the `max_tokens` most informative tokens, and return how many were removed."""
        return self._fetch_value("prune", max_tokens)

    @operation
    def compact(self) -> Steps[int]:
        """Merge the pending deltas into the counts, and return their number."""
        return self._fetch_value("compact")

    @operation
    def check_model(self) -> Steps[list[Row]]:
        """Return one row for each inconsistency in the model or its attachments."""
        return self._fetch_rows("check_model")

    @operation
    def describe(self) -> Steps[Row]:
        """Return the model's row of the view `models`: its settings and size."""
        return (yield from self._fetch_view("models"))[0]

    @operation
    def get_fields(self) -> Steps[dict[str, str] | None]:
        """Return the setting `fields`. Unlike `describe`, this needs only the privilege `score`."""
        return self._fetch_fields()

    @operation
    def labels(self) -> Steps[dict[str, float]]:
        """Return each label's weighted document count, summed over tenants."""
        totals: dict[str, float] = {}
        for row in (yield from self._fetch_view("labels")):
            totals[row["label"]] = totals.get(row["label"], 0) + row["documents"]
        return totals

    @operation
    def tokens(self) -> Steps[list[Row]]:
        """Return the model's rows of the view `tokens`."""
        return self._fetch_view("tokens")

    @operation
    def attachments(self) -> Steps[list[Row]]:
        """Return the model's rows of the view `attachments`."""
        return self._fetch_view("attachments")

    @operation
    def grants(self) -> Steps[list[Row]]:
        """Return the model's rows of the view `grants`."""
        return self._fetch_view("grants")
