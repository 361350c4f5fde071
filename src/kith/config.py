"""Settings, read once from the environment and passed in."""

import os
import re
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from platformdirs import site_cache_path, user_cache_path, user_data_path
from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


def _default_cache_dir() -> Path:
    # Under root, Postgres runs as an unprivileged user, to whom root's home is closed.
    return site_cache_path("kith") if os.geteuid() == 0 else user_cache_path("kith")


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KITH_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Field(default_factory=lambda: user_data_path("kith"))
    cache_dir: Path = Field(default_factory=_default_cache_dir, description="For downloaded programs.")
    database_url: str | None = Field(None, repr=False)
    disk_reserve_mb: int | None = Field(None, ge=1, description="Kept free for the embedded Postgres.")
    broker_url: str | None = Field(None, repr=False)
    database_connections: int = Field(32, ge=8, description="The most that one process opens.")
    query_timeout: float = Field(60, ge=0.01, le=86_400, description="Seconds that one statement may take.")
    rate_limit: int = Field(30_000, ge=1, description="Requests a minute, for each key and API process.")
    retention_days: float = Field(7, gt=0, le=36_500, description="For finished jobs and idempotency keys.")
    log_level: Literal["info", "warning", "error"] = "info"
    metrics_token: str | None = Field(None, repr=False, pattern=r"^[!-~]{16,}$")
    allowed_origins: str = Field("", description="Web origins that may call /mcp, with commas between them.")
    embedder: str = "local"
    embedder_base_url: str | None = Field(None, repr=False)
    embedder_api_key: str | None = Field(None, repr=False, pattern=r"^[!-~]+$")
    embedder_timeout: float = Field(30, gt=0, description="Seconds that one call to the embedder may take.")
    embedder_query_prefix: str = Field("", max_length=500, description="Put before each question.")
    embedder_passage_prefix: str = Field("", max_length=40, description="Put before each stored text.")
    hnsw_from: int = Field(5000, ge=1, description="Vectors of one kind from which a scope gets an index.")
    llm: str | None = None
    llm_base_url: str | None = Field(None, repr=False)
    llm_api_key: str | None = Field(None, repr=False, pattern=r"^[!-~]+$")
    llm_timeout: float | None = Field(None, gt=0, description="Seconds that one model call may take.")
    llm_context: int = Field(16_384, ge=2048, description="Tokens of context that Ollama is asked for.")
    llm_input_price: float | None = Field(None, ge=0, lt=1e6, description="Dollars per million tokens read.")
    llm_output_price: float | None = Field(None, ge=0, lt=1e6, description="The same, for tokens written.")
    job_attempts: int = Field(3, ge=1, description="Tries before a job is marked failed.")
    job_backoff: float = Field(1, ge=0, description="Seconds before the second try; it then doubles.")
    job_lease: float = Field(15, gt=0, description="Seconds of silence after which a job counts as lost.")
    url: str | None = Field(None, description="The server that client commands call.")
    api_key: str | None = Field(None, repr=False)

    @field_validator("data_dir", "cache_dir")
    @classmethod
    def _expand_home(cls, folder: Path) -> Path:
        return folder.expanduser()

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: str) -> str:
        return level.lower()

    @field_validator("database_url", "broker_url")
    @classmethod
    def _is_url(cls, url: str | None) -> str | None:
        try:
            _ = urlsplit(url or "").port
        except ValueError:
            # The parser's own message could quote a piece of the password.
            raise ValueError("is not a URL: check its port, and percent-encode its password") from None
        return url

    @field_validator("database_url")
    @classmethod
    def _names_postgres(cls, url: str | None) -> str | None:
        if url and not re.match(r"postgres(ql)?(\+\w+)?://", url):
            raise ValueError("must start with postgresql://")
        # The driver would take the rest of the password for the host, and quote it in its error.
        if "@" in (urlsplit(url or "").password or ""):
            raise ValueError("has an @ in its password: write it as %40")
        return url

    @field_validator("broker_url")
    @classmethod
    def _names_redis(cls, url: str | None) -> str | None:
        if url and not url.startswith(("redis://", "rediss://", "redis+socket://")):
            raise ValueError("must start with redis://, rediss:// or redis+socket://")
        return url
