"""The record types that share a kind of file, for `container.read` to choose among."""

from typing import TypeAlias

from veilml.provider.methods.boost import BoostJob, BoostQuery, BoostResult
from veilml.provider.methods.ckks import EncryptedQuery, EncryptedReply
from veilml.provider.methods.svm.messages import SvmJob, SvmResult
from veilml.provider.methods.svm.queries import Reply, SvmQuery

AnyJob: TypeAlias = SvmJob | BoostJob
AnyResult: TypeAlias = SvmResult | BoostResult
AnyQuery: TypeAlias = SvmQuery | BoostQuery | EncryptedQuery
AnyReply: TypeAlias = Reply | EncryptedReply

JOBS: tuple[type[AnyJob], ...] = (SvmJob, BoostJob)
RESULTS: tuple[type[AnyResult], ...] = (SvmResult, BoostResult)
QUERIES: tuple[type[AnyQuery], ...] = (SvmQuery, BoostQuery, EncryptedQuery)
REPLIES: tuple[type[AnyReply], ...] = (Reply, EncryptedReply)
