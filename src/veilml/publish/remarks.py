"""What the steward should hear about a table that meets its criteria."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from veilml.core.errors import VeilError
from veilml.masks.table_key import Perturbation
from veilml.publish.generalise import Generalised
from veilml.publish.giveaway import gives_away, narrows
from veilml.publish.labels import ANY
from veilml.publish.request import Request, Roles
from veilml.tables.domain import Domain, DomainReader
from veilml.tables.text import quote


def leaks(
    reader: DomainReader,
    request: Request,
    roles: Roles,
    quasi: Sequence[Domain],
    done: Generalised,
    perturbation: Perturbation | None,
) -> Iterator[str]:
    if roles.quasi and request.k == 1:
        yield "k = 1 protects nobody: a row may be alone in its class."
    if perturbation and perturbation.motion and len(roles.perturbed) == 1:
        yield f"One column cannot be rotated, so {quote(roles.perturbed[0])} is only rescaled."
    triples = zip(quasi, done.by_row, done.labels, strict=True)
    generalised = [(domain, own) for domain, own, labels in triples if labels.widths.any()]
    for name in roles.unchanged + roles.perturbed if generalised else ():
        with suppress(VeilError):  # A column that cannot be read goes out as it is.
            other, how = reader.read(name), "unchanged" if name in roles.unchanged else ""
            for hidden, labels in generalised:
                tells = "gives away" * gives_away(other, hidden, labels.picks)
                if tells := tells or "narrows down" * narrows(other, hidden, labels.picks):
                    yield (
                        f"The column {quote(name)} is {how or 'only perturbed'}, and {tells} "
                        f"the generalised {quote(hidden.name)}, so k does not hold against a "
                        "reader who sees that. Pass it to --drop or --quasi."
                    )


def empty_sensitive(sensitive: Sequence[Domain], request: Request) -> Iterator[str]:
    for domain in sensitive:
        if domain.has_gap and (request.l or 1) > 1:
            yield (
                f"The empty cells of {quote(domain.name)} count as one of the l values, so a "
                "class may show only one fewer. Raise l, or leave those rows out."
            )


def lost_to_gaps(quasi: Sequence[Domain], done: Generalised, request: Request) -> Iterator[str]:
    """Only the top of a hierarchy covers the empty cell, so a few of them can blank a column."""
    for domain, labels in zip(quasi, done.labels, strict=True):
        is_few = domain.has_gap and domain.counts[0] <= max(request.k, len(domain.codes) / 20)
        if is_few and labels.texts == (ANY,) and not done.tree:
            yield (
                f"All of {quote(domain.name)} became *. Its {domain.counts[0]:,} empty cell(s) "
                "may be why, as no other label covers them. Try a higher --max-suppression, or "
                "--method mondrian."
            )
