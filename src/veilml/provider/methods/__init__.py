"""The provider's side of each outsourcing method: its messages and its solver.

To add a method, write its records on the classes of `base`, and list them here. Records of one
kind differ in their field `type`. The owner's side is registered in `veilml.outsource.methods`.
"""

RECORDS: dict[str, tuple[str, ...]] = {
    "svm": (
        "veilml.provider.methods.svm.messages:SvmJob",
        "veilml.provider.methods.svm.messages:SvmResult",
        "veilml.provider.methods.svm.queries:SvmQuery",
        "veilml.provider.methods.svm.queries:Reply",
    ),
    "boost": (
        "veilml.provider.methods.boost:BoostJob",
        "veilml.provider.methods.boost:BoostResult",
        "veilml.provider.methods.boost:BoostQuery",
    ),
    "shares": (
        "veilml.provider.methods.shares.messages:SharesJob",
        "veilml.provider.methods.shares.messages:SharesResult",
    ),
    "ckks": (
        "veilml.provider.methods.ckks:EncryptedQuery",
        "veilml.provider.methods.ckks:EncryptedReply",
    ),
}
