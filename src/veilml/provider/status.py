"""What the provider says about a job."""

from typing import Literal

from pydantic import BaseModel, Field


class Status(BaseModel):
    id: str = Field(pattern=r"^[0-9a-f]{32}$")
    state: Literal["queued", "running", "done", "failed", "cancelled"] = "queued"
    # The stage that is running, and its steps.
    stage: str = ""
    done: int = 0
    total: int = 0
    error: str | None = None
