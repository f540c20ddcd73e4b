"""The provider's HTTP routes."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from veilml.core import container
from veilml.core.errors import VeilError
from veilml.net.server import guard, receive
from veilml.provider.jobs import Entry, JobQueue
from veilml.provider.messages import Job
from veilml.provider.status import Status

MAX_UPLOAD_BYTES = 5 << 30


def create_app(token: str | None, memory_mb: int) -> FastAPI:
    queue = JobQueue(memory_mb)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        queue.close()

    # The interactive docs pages would load scripts from another site.
    app = FastAPI(title="veilml provider", lifespan=lifespan, docs_url=None, redoc_url=None)
    jobs = APIRouter(prefix="/v1/jobs", dependencies=[Depends(guard(token))])

    def find(job_id: str) -> Entry:
        if entry := queue.entries.get(job_id):
            return entry
        raise HTTPException(404, "There is no such job.")

    @app.get("/v1/health")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    @jobs.post("", status_code=202)
    async def submit(request: Request) -> Status:
        if queue.is_full:
            raise HTTPException(503, "The queue is full. Try again later.")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "job")
            await receive(request, path, MAX_UPLOAD_BYTES)
            try:
                return queue.submit(
                    await run_in_threadpool(container.read, Job, path, "The upload")
                )
            except VeilError as error:
                raise HTTPException(400, str(error)) from None

    @jobs.get("")
    async def list_jobs() -> list[Status]:
        return [entry.status for entry in queue.entries.values()]

    @jobs.get("/{job_id}")
    async def show(job_id: str) -> Status:
        return find(job_id).status

    @jobs.get("/{job_id}/result")
    async def result(job_id: str) -> Response:
        entry = find(job_id)
        if entry.result is None:
            raise HTTPException(409, f"The job has no result: its state is {entry.status.state}.")
        return Response(entry.result, media_type="application/octet-stream")

    @jobs.delete("/{job_id}", status_code=204)
    async def delete(job_id: str) -> None:
        queue.delete(find(job_id).status.id)

    app.include_router(jobs)
    return app
