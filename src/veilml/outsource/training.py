"""From a table to a model, through a provider. The estimators take the same path."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from veilml.core import container, defaults
from veilml.core.errors import VeilError, check_count, warn
from veilml.core.files import PathLike
from veilml.core.outputs import check_outputs, check_room
from veilml.models.model import Model
from veilml.net.address import Provider
from veilml.outsource import remote
from veilml.outsource.base import Method, Rows, check_results, make_model
from veilml.outsource.request import Request, check_paths, warn_of_weak_seed
from veilml.provider.client import connect
from veilml.provider.methods.base import Job, JobResult
from veilml.provider.methods.shares.messages import SharesJob
from veilml.provider.methods.shares.receiving import run_locally
from veilml.provider.methods.shares.remote import ServerLost, Servers
from veilml.provider.status import Status


@dataclass(frozen=True)
class Venue:
    """Where the jobs are solved: at providers, or else on this machine or its cluster."""

    providers: tuple[Provider, ...] = ()
    memory_mb: int = defaults.MEMORY_MB
    scheduler: str | None = None
    servers: Servers | None = None
    # For shares on this machine: where to write one server's view.
    record_view: PathLike | None = None

    @classmethod
    def of(
        cls,
        provider: Any,
        memory_mb: int = defaults.MEMORY_MB,
        scheduler: str | None = None,
        providers: Any = None,
    ) -> "Venue":
        """`provider` is None, a URL, a `Provider`, or a list of those.

        `providers` is for jobs on shares, and is what `Servers.of` takes.
        """
        check_count("memory_mb", memory_mb)
        if providers is not None:
            if provider is not None or scheduler is not None:
                raise VeilError("`providers` takes the place of `provider` and `scheduler`.")
            return cls(servers=Servers.of(providers))
        if provider is None:
            return cls((), int(memory_mb), scheduler)
        if scheduler is not None:
            raise VeilError(
                "Pass `provider` or `scheduler`, not both: a provider has its own cluster."
            )
        given = provider if isinstance(provider, list | tuple) else [provider]
        return cls(tuple(map(Provider.of, given)))

    @property
    def inputs(self) -> list[PathLike | None]:
        if self.servers:
            return self.servers.inputs
        return [provider.authorities for provider in self.providers]

    def check_fits(self, method: Method) -> None:
        if self.servers and not method.has_peers:
            raise VeilError("`providers` is for `method='shares'`. This method takes `provider`.")
        if self.providers and method.has_peers:
            raise VeilError("Training on shares takes three `providers`, and no `provider`.")
        if self.providers and len(self.providers) != method.n_providers:
            raise VeilError(
                f"This method takes {method.n_providers} provider(s), not {len(self.providers)}."
            )


def train_outsourced(
    table: Any,
    *,
    method: str = defaults.OUTSOURCE_METHOD,
    provider: str | Provider | None = None,
    providers: PathLike | Sequence[Provider] | None = None,
    record_view: PathLike | None = None,
    output: PathLike | None = None,
    key: PathLike | None = None,
    on_submit: Callable[[Status], None] | None = None,
    memory_mb: int = defaults.MEMORY_MB,
    scheduler: str | None = None,
    **options: Any,
) -> Model:
    """Train a classifier on a provider, from masked or shared rows, as `veilml outsource` does.

    Masking is obfuscation, not encryption: a provider that knows a few true rows can reconstruct
    the table. Read the model's `guarantee`. To leave before the job ends, use `connect`.

    Parameters
    ----------
    table : path, or pandas or polars DataFrame
        The rows, with their class column. They may have text, categories and missing values.
    label : str
        The class column. A LIBSVM file needs none, nor does a table with a `schema`.
    method : {"svm", "boost", "geometric", "shares"}, default="svm"
        An SVM under a linear mask, PerturBoost, an SVM under a rotation, or an SVM on secret
        shares, of which no one server learns more than sizes.
    provider : str or Provider, optional
        Where to train. On this machine if not given.
    providers : path, or three Providers, optional
        For "shares", in place of `provider`: a TOML file of providers A and B and the dealer, or
        those three in that order. If one is lost, the job starts anew, at most twice.
    record_view : path, optional
        For "shares" on this machine: write all that provider B sees here, for `run_audit`.
    output : path, optional
        Write the model here too. It is written before the provider's job is deleted.
    key : path, optional
        Write the key here, and leave the job with the provider, to fetch again or add rows to.
    on_submit : callable, optional
        With `key`, called with the job's `JobStatus`, and so its id, once the provider has it.
    memory_mb : int, default=2048
        The cap on the solver's memory, without a provider.
    scheduler : str, optional
        The address of a Dask scheduler to work on, without a provider.
    schema : Schema or path, optional
        Use this schema, instead of learning one from the table.
    drop, categories : str or list of str, optional
        Columns to leave out, such as IDs, and columns whose numbers are codes.
    missing : str or list of str, optional
        More words that mean no value.
    group : str, optional
        A column that is no feature. Rows with the same value in it share a fold.
    weight : str, optional
        A column that is no feature. Its number multiplies the row's loss, and a row of weight 0
        is left out. The provider sees the weights.
    noise : float, optional
        The standard deviation of Gaussian noise on each scaled feature. If not given, 0.05 for
        "geometric", and else 0.
    **options
        The method's options, as for `OutsourcedSVC` or `PerturBoostClassifier`, such as `C`, `cv`
        and `random_state`. Those of another method are refused. Also how to read a file, as for
        `read_table`.

    Returns
    -------
    Model
        It takes the table's raw columns.
    """
    venue = Venue.of(provider, memory_mb, scheduler, providers)
    if key is not None and not (venue.providers or venue.servers):
        raise VeilError("`key` needs a `provider`. For files, use `veilml.mask`.")
    request = Request.of(table, method, options)
    if key is not None:
        request.check_one_provider()
    venue.check_fits(request.method)
    check_paths(output, key, [*request.inputs, *venue.inputs])
    if record_view is not None:
        if not request.method.has_peers or venue.servers or scheduler is not None:
            raise VeilError(
                "`record_view` is for `method='shares'` on this machine. A real provider's "
                "operator passes it to `veilml.serve`."
            )
        check_outputs([output, record_view], request.inputs)
        venue = replace(venue, record_view=record_view)
    rows, settings = request.read()
    if key is None:
        return train(request.method, rows, settings, venue, output)[0]

    jobs, secret = prepare(request.method, rows, settings, venue)
    with connect(venue.providers[0]) as client:
        (job,), secret = request.method.within(jobs, secret, [client.limits])
        status = remote.hand_over(client, job, secret, Path(key))
        if on_submit:
            on_submit(status)
        model = make_model([remote.collect(client, status.id, job)], secret)
    if output is not None:
        container.write(model, output)
    return model


def prepare(method: Method, rows: Rows, settings: Any, venue: Venue) -> tuple[Sequence[Job], Any]:
    venue.check_fits(method)
    if venue.servers:
        settings = replace(settings, servers=venue.servers.public_keys)
    jobs, key = method.prepare(rows, settings)
    # No seed steers the pads of shares.
    if not method.has_peers and (venue.providers or venue.scheduler is not None):
        warn_of_weak_seed(settings)
    return jobs, key


def train(
    method: Method, rows: Rows, settings: Any, venue: Venue, output: PathLike | None = None
) -> tuple[Model, Sequence[JobResult]]:
    """The model and the results behind it. The key is dropped, and no provider keeps a job."""
    if venue.servers:
        return _train_on_shares(method, rows, settings, venue, output)
    jobs, key = prepare(method, rows, settings, venue)
    if not venue.providers:
        results: Sequence[JobResult]
        if venue.record_view is None:
            results = method.solve_here(jobs, venue.memory_mb, venue.scheduler)
        else:
            results = run_locally(cast(Sequence[SharesJob], jobs), record_view=venue.record_view)
        model = make_model(results, key)
        if output is not None:
            container.write(model, output)
        return model, results

    if output is not None:
        check_room(Path(output), len(container.encode(key)))  # A model is about as large.
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(provider)) for provider in venue.providers]
        jobs, key = method.within(jobs, key, [client.limits for client in clients])
        # All jobs are sent before any is awaited, since one may need the others to run.
        ids = [
            stack.enter_context(remote.submitted(client, job))
            for client, job in zip(clients, jobs, strict=True)
        ]
        results = list(map(remote.awaited, clients, ids))
        check_results(jobs, results)
        model = make_model(results, key)
        if output is not None:
            remote.write_only_copy(model, Path(output))
    return model, results


def _train_on_shares(
    method: Method, rows: Rows, settings: Any, venue: Venue, output: PathLike | None
) -> tuple[Model, Sequence[JobResult]]:
    """Only a lost server leads to a restart. One that cheats could learn from any other."""
    assert venue.servers is not None
    venue.check_fits(method)
    venue.servers.check()  # A server that is down from the start is more likely a typing error.
    restarts = 0
    while True:
        jobs, key = prepare(method, rows, settings, venue)
        try:
            results = venue.servers.run(cast(Sequence[SharesJob], jobs))
            break
        except ServerLost as error:
            if restarts == defaults.SHARES_RESTARTS:
                raise ServerLost(f"{error} The job was tried {restarts + 1} times.") from None
            restarts += 1
            warn(f"{error} The job starts again, with fresh shares.")
    check_results(jobs, results)
    model = make_model(results, key)
    if output is not None:
        remote.write_only_copy(model, Path(output))
    return model, results
