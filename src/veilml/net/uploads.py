"""Streaming a request's body to disk, within a limit."""

import asyncio
import errno
import hashlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

IDLE_SECONDS = 60


@dataclass(frozen=True)
class Upload:
    path: Path
    digest: str


async def receive(request: Request, path: Path, limit_mb: int) -> Upload:
    """The body is on the disk when this returns. A full disk raises OSError."""
    limit = limit_mb << 20
    announced = int(request.headers.get("content-length", 0))
    too_large = HTTPException(413, f"The upload is over the limit of {limit_mb:,} MB.")
    if announced > limit:
        raise too_large
    if announced > shutil.disk_usage(path.parent).free:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    digest = hashlib.sha256()
    chunks = request.stream()
    try:
        with path.open("xb") as file:
            while chunk := await asyncio.wait_for(anext(chunks), IDLE_SECONDS):
                if file.tell() + len(chunk) > limit:
                    raise too_large
                digest.update(chunk)
                await run_in_threadpool(file.write, chunk)
            file.flush()
            await run_in_threadpool(os.fsync, file.fileno())
    except ClientDisconnect:
        raise HTTPException(400, "The upload broke off.") from None
    except TimeoutError:
        raise HTTPException(408, f"The upload stalled for {IDLE_SECONDS} seconds.") from None
    return Upload(path, digest.hexdigest())
