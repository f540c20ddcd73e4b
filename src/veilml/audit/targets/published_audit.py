"""The audit of a published table: its classes, and its perturbed columns."""

import warnings
from dataclasses import replace

import numpy as np

from veilml.audit.clock import Clock
from veilml.audit.findings import Finding, Report, judge, verdict_of
from veilml.audit.scoring.equivalence_classes import class_findings, singling_findings
from veilml.audit.scoring.headcount import Headcount, KnownPeople, count_by_labels
from veilml.audit.settings import AuditSettings
from veilml.audit.targets.perturbed import perturbed_findings
from veilml.audit.targets.published import Hints, PublishedTable, original_places, roles_of
from veilml.core.arrays import Ints
from veilml.core.errors import VeilError
from veilml.core.randomness import generator
from veilml.core.threads import serial_blas
from veilml.publish.anonymity.people import read_people
from veilml.publish.config import Roles, group_column
from veilml.publish.disclosure.identifiers import repeating_ids
from veilml.tables.parsing.domain import DomainReader
from veilml.tables.parsing.text import quote, quote_some


def audit_table(
    subject: PublishedTable, original: DomainReader, hints: Hints, settings: AuditSettings
) -> Report:
    statement, clock, rng = subject.statement, settings.clock(), generator(settings.random_state)
    missing = (*original.missing, *(statement.missing if statement else ()))
    readers = DomainReader(subject.table, missing), replace(original, missing=missing)
    roles, findings = roles_of(subject, *readers, hints), list[Finding]()
    most_known = settings.most_known(len(subject.table), len(subject.table.columns))
    most_known *= bool(roles.perturbed)  # Counting classes takes no true row.
    group = _group_of(subject, original, hints)
    people = None if group is None else read_people(readers[1], group)
    with serial_blas(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        headcount = None
        if people is not None:
            headcount = _headcount(subject, *readers, roles, people, clock.part(0.5))
        if roles.quasi:
            k = statement.k if statement else None
            findings += class_findings(*readers, roles, k, headcount)
        findings += _singling(*readers, roles, people, headcount)
        if roles.perturbed:
            findings += perturbed_findings(subject, readers, roles, most_known, clock, rng)
    findings = [
        replace(
            each,
            counted=each.counted and each.name != "linkage",
            examples=each.examples * settings.show_rows,
            gives_values=False,  # A hit is some columns, and not the whole row.
        )
        for each in judge(findings, most_known)
    ]
    notes = [f"Quasi-identifiers: {', '.join(roles.quasi) or 'none'}."]
    notes += [f"Perturbed: {', '.join(roles.perturbed)}."] * bool(roles.perturbed)
    # Finding no column that singles out rows says nothing of the classes or the perturbation.
    verdict = verdict_of(findings, {each.name for each in findings} - {"singling_out"})
    if group is not None:
        notes.append(f"Classes are counted in people, as told apart by {group}.")
    elif roles.quasi and (ids := _repeating_ids(readers[1], roles)):
        if verdict == "not_found":
            verdict = "inconclusive"
        notes.append(
            f"Rows were counted, not people, but {quote_some(ids)} looks like an ID and repeats. "
            "If it says whose row it is, audit with --group."
        )
    if not statement and not hints.quasi:
        # A quasi-identifier that was left as it was is not among the guessed ones.
        if verdict == "not_found" and any(each.verdict == "leaks" for each in findings):
            verdict = "inconclusive"
        notes.append(
            "No guarantee came with the table, so these are guessed from what differs from the "
            "original. Name the quasi-identifiers with --quasi."
        )
    return Report(
        verdict=verdict,
        findings=findings,
        remedies=[],
        subject=subject.name,
        guarantee=subject.guarantee,
        rows=len(subject.table),
        columns=list(roles.perturbed or subject.table.columns),
        known_rows=most_known,
        notes=notes,
    )


def _group_of(subject: PublishedTable, original: DomainReader, hints: Hints) -> str | None:
    """The original's column of people: the one given, or else the one that was published with."""
    stated = subject.statement.group if subject.statement else None
    if hints.group is not None or stated is None:
        return group_column(original.table, hints.group)
    if not (found := original.table.find(stated)):
        raise VeilError(
            f"The table was published with --group {quote(stated)}, which the original lacks. "
            "Pass the table that was published from, or name its people with --group."
        )
    return found


def _headcount(
    subject: PublishedTable,
    published: DomainReader,
    original: DomainReader,
    roles: Roles,
    people: Ints,
    clock: Clock,
) -> Headcount | None:
    places = original_places(subject, published, original, roles)
    if (places >= 0).all():
        return KnownPeople(people[places])
    if not roles.quasi:
        return None
    return count_by_labels(published, original, roles.quasi, people, clock)


def _singling(
    published: DomainReader,
    original: DomainReader,
    roles: Roles,
    people: Ints | None,
    headcount: Headcount | None,
) -> list[Finding]:
    names = [name for name in roles.unchanged if name not in roles.sensitive]
    if people is None:
        return list(singling_findings(published, names, None))
    if isinstance(headcount, KnownPeople):
        return list(singling_findings(published, names, headcount.people))
    # The original has the same cells in these columns, and says whose they are.
    names = [found for name in names if (found := original.table.find(name))]
    return list(singling_findings(original, names, people))


def _repeating_ids(original: DomainReader, roles: Roles) -> list[str]:
    def spelled(names: tuple[str, ...]) -> list[str]:
        return [found for name in names if (found := original.table.find(name))]

    quasi = spelled(roles.quasi)
    published = {*quasi, *spelled(roles.unchanged + roles.perturbed)}
    dropped = [name for name in original.table.columns if name not in published]
    unchanged = [name for name in spelled(roles.unchanged) if name not in spelled(roles.sensitive)]
    return repeating_ids(original, dropped + unchanged, dropped, quasi)
