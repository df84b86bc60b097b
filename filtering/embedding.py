"""The job that stores frozen features of a shard's endings, once for all rounds."""

from corpus.models import Item
from filtering.models import Run, Vectors
from hellaswag.settings import Filtering
from jobs.models import Queue
from jobs.steps import Commit, Context, Next, job_kind


def encoder_label(settings: Filtering) -> str:
    """Equal for runs that can share stored vectors."""
    return " ".join(f"{n}={e.model}@{e.revision}:{e.layers}" for n, e in settings.frozen.items())


@job_kind("embed", "Embed candidates", Queue.GPU)
def embed(context: Context) -> Commit:
    from hellaswag.neural.embedding import embed_pools

    progress = context.announce("Embedding the candidates", 0, 1)
    settings = Run.objects.get(pk=context.params["run"]).settings.filtering
    shard = Item.objects.filter(pk__in=context.params["items"])
    items = list(shard.select_related("pool").order_by("number"))
    results = embed_pools(
        settings.frozen, [(item.prompt, item.pool.candidates) for item in items], progress
    )
    rows = [
        Vectors(
            item=item,
            encoder=encoder_label(settings),
            packed=Vectors.pack(vectors),
            paraphrases=paraphrases,
        )
        for item, (vectors, paraphrases) in zip(items, results, strict=True)
    ]

    def commit() -> Next:
        Vectors.objects.filter(item__in=items).delete()
        Vectors.objects.bulk_create(rows, batch_size=50)
        return Next(done=True)

    return commit
