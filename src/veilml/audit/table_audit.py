"""The audit of a published table: its classes, and its perturbed columns."""

import warnings
from dataclasses import replace

import numpy as np

from veilml.audit.classes import class_findings
from veilml.audit.findings import Finding, Report, judge, verdict_of
from veilml.audit.perturbed import perturbed_findings
from veilml.audit.published import Hints, PublishedTable, roles_of
from veilml.audit.settings import AuditSettings
from veilml.core.randomness import generator
from veilml.core.threads import serial_blas
from veilml.tables.domain import DomainReader


def audit_table(
    subject: PublishedTable, original: DomainReader, hints: Hints, settings: AuditSettings
) -> Report:
    statement, clock, rng = subject.statement, settings.clock(), generator(settings.random_state)
    missing = (*original.missing, *(statement.missing if statement else ()))
    readers = DomainReader(subject.table, missing), replace(original, missing=missing)
    roles, findings = roles_of(subject, *readers, hints), list[Finding]()
    most_known = settings.most_known(len(subject.table), len(subject.table.columns))
    most_known *= bool(roles.perturbed)  # Counting classes takes no true row.
    with serial_blas(), np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        if roles.quasi:
            findings += class_findings(*readers, roles, statement.k if statement else None)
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
    verdict = verdict_of(findings, {each.name for each in findings})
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
