"""`kith reindex`."""

from typing import Annotated

import typer

from kith.config import Settings

app = typer.Typer()


@app.command()
def reindex(
    everything: Annotated[
        bool, typer.Option("--all", help="Embed all text again: the model has changed under the same name.")
    ] = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Also build the HNSW indexes anew.")] = False,
) -> None:
    """Embed all text that the model in KITH_EMBEDDER has not read. If it is stopped, run it again."""
    from rich.console import Console
    from rich.progress import Progress

    from kith.cli.database import borrowed
    from kith.errors import Unavailable
    from kith.index import reindexing
    from kith.providers.protocols import ModelError
    from kith.providers.select import make_embedder
    from kith.runtime import Runtime

    settings = Settings()
    embedder = make_embedder(settings)
    with borrowed() as engine, Progress(console=Console(stderr=True)) as progress:
        rt = Runtime(settings, engine, embedder, model=None, wake=lambda _: None)
        task = progress.add_task("Embedding", total=reindexing.size(rt))
        try:
            count = reindexing.embed_again(
                rt, lambda done: progress.advance(task, done), everything=everything
            )
        except ModelError as error:
            advice = "What is done is kept: run `kith reindex` again, without --all, to go on."
            raise Unavailable("embedder_unavailable", f"{error} {advice}") from error
        task = progress.add_task("Indexing", total=None)
        reindexing.index_again(rt, rebuild=rebuild)
        progress.update(task, total=1, completed=1)
    print(f"Embedded {count} texts with {embedder.name}.")
