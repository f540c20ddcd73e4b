"""The record types that share a kind of file, for `container.read` to choose among."""

from typing import TypeAlias

from veilml.provider.methods.boost import BoostJob, BoostQuery, BoostResult
from veilml.provider.methods.ckks import EncryptedQuery, EncryptedReply
from veilml.provider.methods.svm.messages import Job, Result
from veilml.provider.methods.svm.queries import Query, Reply

AnyJob: TypeAlias = Job | BoostJob
AnyResult: TypeAlias = Result | BoostResult
AnyQuery: TypeAlias = Query | BoostQuery | EncryptedQuery
AnyReply: TypeAlias = Reply | EncryptedReply

JOBS: tuple[type[AnyJob], ...] = (Job, BoostJob)
RESULTS: tuple[type[AnyResult], ...] = (Result, BoostResult)
QUERIES: tuple[type[AnyQuery], ...] = (Query, BoostQuery, EncryptedQuery)
REPLIES: tuple[type[AnyReply], ...] = (Reply, EncryptedReply)
