"""What the provider says about a job."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

State = Literal["queued", "running", "done", "failed", "cancelled"]
ID_PATTERN = "[0-9a-f]{32}"


class Status(BaseModel):
    id: str = Field(pattern=f"^{ID_PATTERN}$")
    state: State
    stage: str = Field("", description="What a running job is doing.")
    done: int = Field(0, description="The stage's finished steps.")
    total: int = Field(0, description="All the stage's steps; 0 if they are not known.")
    error: str | None = Field(None, description="Why the job failed.")
    rows: int = Field(description="Added rows included.")
    uploads: int = Field(description="The job file and its supplements.")
    created: datetime
    finished: datetime | None = None
    expires: datetime | None = Field(None, description="When the provider deletes the job.")

    @property
    def has_ended(self) -> bool:
        return self.state not in ("queued", "running")
