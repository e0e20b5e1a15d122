"""A study with its work folder, and everything that can be done with it. The command line calls this too.

Heavy libraries are imported inside the methods that need them, so that `status` stays quick.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import structs

from polilean_cli.diagnostics import Diagnostics, log
from polilean_cli.errors import PolileanError, PublishedWithFault, StudyError, suggest
from polilean_cli.pipeline.limits import MIN_MEMORY, default_memory, require_address_space
from polilean_cli.pipeline.runner import Inspector, Runner, State
from polilean_cli.pipeline.workers import Resources, Workers
from polilean_cli.pipeline.workfolder import WorkFolder
from polilean_cli.stages.registry import RUN, STAGES
from polilean_cli.store.catalogue import Store
from polilean_cli.store.inputs import files_outside, forget_files, missing_files, name_files
from polilean_cli.study.settings import Study
from polilean_cli.tables.values import clean_account

if TYPE_CHECKING:
    from polilean_cli.model.sources import Fit
    from polilean_cli.store.prune import PrunePlan
    from polilean_cli.study.draft import Draft
    from polilean_cli.tables.sql import Connection


@dataclass(frozen=True)
class Project:
    """A study with its work folder.

    An operation holds the work folder's lock and first brings the stages that it needs up to date. `status` does not.
    """

    # As the user gave it, where `report.pseudonymize` may be left to the work folder.
    given: Study
    work: WorkFolder
    workers: Workers
    memory_bytes: int
    # Entered with the folder of logs while the lock is held. The command line writes its log through it.
    logging_to: Callable[[Path], AbstractContextManager[object]] = nullcontext

    @property
    def study(self) -> Study:
        """With that choice settled. Off is None, so that the settings saved with a report turn nothing off."""
        asked = self.given.report.pseudonymize
        wanted = self.work.is_pseudonymized() if asked is None else asked
        return structs.replace(self.given, report=structs.replace(self.given.report, pseudonymize=wanted or None))

    def update(self, *stages: str, force: bool = False) -> Path:
        """Bring these stages up to date, as their commands do, and return the path of the last one's result."""
        for name in stages:
            if not isinstance(name, str) or name not in STAGES:
                raise StudyError(
                    f"{name} is not a stage.{suggest(str(name), STAGES)} The stages are {', '.join(STAGES)}."
                )
        if "evaluate" in stages and not self.study.labels:
            raise StudyError(
                "The study has no labels to compare with. Write a sheet with `polilean evaluate --sample 100`, "
                "fill it in, and name it under `labels` in the study file."
            )
        stages = stages or RUN
        with self.hold() as runner:
            for name in stages:
                runner.update(name, force)
        return self.work.stage(stages[-1]).joinpath(STAGES[stages[-1]].product)

    def status(self) -> dict[str, Any]:
        """What `polilean status --json` prints. It changes nothing and takes no lock."""
        inspector = Inspector(STAGES, self.study, self.work)
        stages = {name: _describe(inspector.state(name)) for name in STAGES}
        return {
            "workdir": str(self.work.root),
            "pseudonymize": bool(self.study.report.pseudonymize),
            "stages": stages,
            "files_gone_from_disk": missing_files(self.study, self.work),
            "files_outside_the_study": files_outside(self.study, self.work),
        }

    def explain(self, account: str | int, force: bool = False) -> str:
        """Say why an account, given by its handle or id, has its score."""
        from polilean_cli.analysis.explain import explain_account
        from polilean_cli.matrices import one_thread
        from polilean_cli.privacy import load_pseudonyms
        from polilean_cli.stages.artifacts import Artifacts, solved_camps

        try:
            name = clean_account(str(account))
        except ValueError as error:
            raise StudyError(f"{error}.") from None
        artifacts = Artifacts(self.work.stage)
        with self.hold() as runner:
            runner.update("solve", force)
            hide = load_pseudonyms(self.study, self.work)
            with artifacts.corpus().open(self.resources()) as db, one_thread():
                artifacts.define_scores(db, hide)
                data = artifacts.dataset(self.study)

                def refit(camp: int) -> "Fit | None":
                    return artifacts.refit(data.for_camp(camp, solved_camps(db, self.study)))

                return explain_account(db, name, self.study, data, artifacts.solved, refit, hide)

    def ingest(
        self,
        files: Sequence[str | Path] = (),
        *,
        forget: bool = False,
        confirm_prune: "Callable[[PrunePlan], bool] | None" = None,
        force: bool = False,
    ) -> Path:
        """Read the inputs, and hold `files` besides them, or take them out of the study if `forget` is set.

        With `confirm_prune`, a prune is planned, and carried out if that function agrees to the plan.
        """
        # With a mistyped path or from another folder, a prune would find that nothing is held.
        if not (self.study.inputs or self.study.edges or files or Store(self.work).named()):
            raise StudyError(
                "There is nothing to read. Name dump files, or with -c a study file that has inputs or edges."
            )
        with self.hold() as runner:
            if files:
                (forget_files if forget else name_files)(self.study, self.work, files)
            fault = self._prune(confirm_prune) if confirm_prune else None
            runner.update("ingest", force)
            # A wrong file among `files` is forgotten when first refused, so the second update does not meet it.
            if fault:
                raise fault
        return self.work.stage("ingest").joinpath(STAGES["ingest"].product)

    def suggest_events(self) -> str:
        """The `events:` section that the daily volume suggests, as YAML. It needs no anchors."""
        from polilean_cli.analysis.suggest_events import find_events
        from polilean_cli.corpus.index import index_archive
        from polilean_cli.study.draft import events_section

        with self.hold() as runner:
            runner.update("ingest")
            work, resources = self.work, self.resources()
            folders = work.stage("ingest"), resources.scratch, work.cache("events")
            with index_archive(self.study, *folders, resources, Diagnostics()) as (_, db):
                return events_section(find_events(db, self.study), self.study.timezone)

    def draft(self, camps: int | None, on_left: str | None) -> "Draft":
        """The study file that `init` proposes. `camps` is the number wanted, and `on_left` a source of the left."""
        from polilean_cli.analysis.suggest_camps import find_audiences
        from polilean_cli.analysis.suggest_events import find_events
        from polilean_cli.study.draft import Draft, events_section

        with self.corpus() as db:
            audiences = find_audiences(db, self.study.sources.relations, camps, on_left)
            return Draft(self.given, audiences, events_section(find_events(db, self.study), self.study.timezone))

    def coding_sheet(self, size: int) -> Path:
        """Write a sheet of `size` random sources for people to label, and return its path."""
        from polilean_cli.evaluation.sheet import write_sheet

        with self.corpus() as db:
            folder = self.work.coding if self.study.report.pseudonymize else self.work.stage("evaluate")
            return write_sheet(db, size, self.study.seed, folder)

    @contextmanager
    def hold(self) -> Iterator[Runner[Study]]:
        """Lock the work folder, and give a runner of its stages."""
        require_address_space()
        with self.work.hold(), self.logging_to(self.work.logs):
            self._keep_privacy_choice()
            yield self._runner()

    def _keep_privacy_choice(self) -> None:
        """Results with real names go before the choice is recorded, so that a kill cannot leave them behind."""
        wanted = bool(self.study.report.pseudonymize)
        if wanted:
            self.work.create_pseudonym_key()
        if wanted == self.work.is_pseudonymized():
            return
        if wanted:
            from polilean_cli.evaluation.sheet import move_sheets

            labels = self.study.path(self.study.labels) if self.study.labels else None
            move_sheets(self.work.stage("evaluate"), self.work.coding, labels)
            for name, stage in STAGES.items():
                if {"report", "report.pseudonymize"}.intersection(stage.settings):
                    self.work.discard_result(name)
        else:
            log.warning("Pseudonyms are now off for %s, so new results name accounts.", self.work.root)
        self.work.set_pseudonymized(wanted)

    def _runner(self) -> Runner[Study]:
        return Runner(STAGES, self.study, self.work, self.resources())

    def resources(self) -> Resources:
        """For use while the work folder is held."""
        return Resources(self.workers, self.memory_bytes, self.work.new_scratch())

    @contextmanager
    def corpus(self) -> "Iterator[Connection]":
        """A database with the views of `corpus.views`."""
        from polilean_cli.corpus.views import Corpus

        with self.hold() as runner:
            runner.update("events")
            with Corpus.load(self.work.stage).open(self.resources()) as db:
                yield db

    def _prune(self, confirm: "Callable[[PrunePlan], bool]") -> PolileanError | None:
        """A bad file or a stalled collector must not hold up an erasure, so its error is returned for later."""
        from polilean_cli.evaluation.sheet import scrub_sheets
        from polilean_cli.store.prune import plan_prune, prune, redact_logs

        fault: PolileanError | None = None
        try:
            # New dumps may hold deletions. A runner looks at a stage once, so this takes one of its own.
            self._runner().update("ingest")
        except PublishedWithFault as error:
            fault = error
        plan = plan_prune(self.study, self.work, self.resources())
        folders = (self.work.stage("evaluate"), self.work.coding)
        plan.sheets = scrub_sheets(folders, plan.erased, plan.erased_texts(Store(self.work)))
        if confirm(plan):
            prune(self.work, plan)
        redact_logs(self.work)
        return StudyError(plan.complaint) if plan.complaint else fault


def work_folder(file: Path, workdir: str | Path | None) -> WorkFolder:
    """The work folder of a study file. By default it is work/<the file's stem>/ beside the file."""
    root = Path(workdir or file.absolute().parent / "work" / file.stem).expanduser().resolve()
    return WorkFolder(root, {name: stage.artifacts for name, stage in STAGES.items()})


def parse_memory(text: str | None, workers: Workers) -> int:
    """The bytes in a size such as 4GB or 512MiB, or the default for these workers."""
    if text is None:
        return default_memory(workers.jobs)
    size = re.fullmatch(r"(\d+\.?\d*) *([MGT])(i?)B?", str(text).strip(), re.IGNORECASE)
    count = float(size[1]) * (1024 if size[3] else 1000) ** (2 + "MGT".index(size[2].upper())) if size else 0
    if count < MIN_MEMORY:
        raise StudyError(f"The memory limit is {text!r}. Give a size of at least 500MB, such as 4GB.")
    return int(count)


def _describe(state: State) -> dict[str, Any]:
    manifest = state.manifest
    if manifest is None:
        return {"state": "never run", "reason": None, "finished_at": None, "seconds": None, "counts": {}, "notes": []}
    return {
        "state": "stale" if state.reason else "fresh",
        "reason": state.reason,
        "finished_at": manifest.finished_at,
        "seconds": manifest.seconds,
        "counts": manifest.counts,
        "notes": manifest.notes,
    }
