"""The public calls and classes. They only document and delegate.

Each imports its workflow when it is called. So opening a result, as the panel does, needs neither scipy nor libigl,
and training needs no VTK.
"""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, overload

import numpy as np

from .anatomy.atlas import Atlas, load_atlas
from .inputs.inventory import Inventory
from .inputs.schemes import Labels
from .runtime.progress import Progress, console
from .runtime.records import Json
from .sampling.specification import Where
from .store.cohort import TABLE as COHORT_TABLE
from .store.cohort import StoredCohort
from .store.heart import Heart
from .store.model import StoredModel, open_model
from .store.study import StoredStudy, Studies, open_study
from .store.subject_record import SubjectRecord
from .workflows.frames import DataFrame, as_files, frame_of

__all__ = [
    "Cohort",
    "Heart",
    "Inventory",
    "Model",
    "Study",
    "build_atlas",
    "evaluate",
    "experiment",
    "load_atlas",
    "load_cohort",
    "load_model",
    "load_study",
    "register",
    "train",
]

type Place = str | Path
type Inputs = Place | Iterable[Place] | DataFrame
type Selection = slice | Iterable[str] | Iterable[int]


class Study(StoredStudy):
    """A folder of subjects, each with the atlas fitted to it. `register` makes one, and `load_study` opens one.

    `study[id]` and `study[position]` give a subject's record, and a loop goes over them all, the worst fitted first.
    A slice, or a list of ids, gives a temporary copy of those subjects as a study of their own.

    Examples:
        >>> worst = study[0]
        >>> best_three = study[-3:]
    """

    @overload
    def __getitem__(self, key: str | int) -> SubjectRecord: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: Selection) -> "Study": ...
    def __getitem__(self, key: str | int | Selection) -> "SubjectRecord | Study":
        if isinstance(key, str | int | np.integer):
            return self.subject(self.id_of(key))
        from .workflows.selecting import chosen_ids, selected_subjects

        ids = chosen_ids(key, self.ids, self.id_of)
        return Study.viewing(selected_subjects(self, ids))

    def __iter__(self) -> Iterator[SubjectRecord]:
        return iter(self.subjects)

    def edit(
        self,
        *,
        rename: Mapping[str, str] | None = None,
        remove: Iterable[str] = (),
        table: Place | DataFrame | None = None,
        drop_columns: Iterable[str] = (),
        progress: Progress = console,
    ) -> None:
        """Rename, describe anew or remove subjects. It needs none of their files, and keeps none of the old values.

        All the changes are made, or none.

        Args:
            rename: New ids by old ones.
            remove: The ids of subjects to delete, with their fits.
            table: A file or a data frame with an `id` column, and optionally `new_id` and `source`. Its other columns
                set those covariates of the subjects that it lists.
            drop_columns: Covariates to delete from every subject.
            progress: A function that receives each update.

        Examples:
            >>> study.edit(rename={study[0].id: "P-001"})
        """
        from .workflows.editing import edit

        with as_files(table, needed_column="id") as file:
            edit(self, rename or {}, remove, file, drop_columns, progress)

    def export(self, out: Place, *, format: str, **options: Any) -> Path:
        """Write the fits of the subjects that training takes, for another program. Returns the folder.

        Args:
            out: A new or empty folder.
            format: One of the names that `virtual-chimaera list formats` shows.
            **options: Those of `Cohort.export`.

        Examples:
            >>> folder = study.export("fits", format="vtp")
        """
        from .workflows.exporting import export

        self.warn_of_old_votes(options.get("progress", console))
        return export(self, self.usable_heart_files(), None, out, format, **options)

    def to_pandas(self) -> DataFrame:
        """Its table as a `pandas.DataFrame`, indexed by id. It needs the `notebook` extra.

        Examples:
            >>> table = study.to_pandas()
            >>> well_fitted = study[table.query("dice > 0.9").index]
        """
        return frame_of(self.rows())

    def _repr_html_(self) -> str:
        from .workflows.showing import study_html

        return study_html(self)


class Cohort(StoredCohort):
    """A folder of hearts, with their measurements. A model makes one, and `load_cohort` opens one.

    `cohort[position]` and `cohort[id]` give a `Heart`, and a loop goes over them all. A slice, or a list of ids,
    gives a temporary copy of those hearts as a cohort of their own.

    Examples:
        >>> heart = cohort[0]
        >>> first_two = cohort[:2]
    """

    @overload
    def __getitem__(self, key: str | int) -> Heart: ...  # type: ignore[overload-overlap]
    @overload
    def __getitem__(self, key: Selection) -> "Cohort": ...
    def __getitem__(self, key: str | int | Selection) -> "Heart | Cohort":
        if isinstance(key, str | int | np.integer):
            return self.heart(key)
        from .workflows.selecting import chosen_ids, selected_hearts

        return Cohort.viewing(selected_hearts(self, chosen_ids(key, self.ids, self.id_of)))

    def export(self, out: Place, *, format: str, **options: Any) -> Path:
        """Write every heart for another program, with the table and a manifest. Returns the folder.

        A heart that fails is named, and the rest are written.

        Args:
            out: A new or empty folder.
            format: One of the names that `virtual-chimaera list formats` shows.
            **options: Any of `tissue`, `extent`, `edge_mm`, `order`, `helix_deg`, `spacing_mm`, `grid`, `centre` and
                `crop` that the format takes, as the manual's page on solver export explains. Also `workers`,
                `scheduler`, `overwrite` and `progress`, as for `register`.

        Examples:
            >>> folder = cohort.export("surfaces", format="stl", tissue="blood")
        """
        from .workflows.exporting import export

        files = {heart_id: self.file_of(heart_id) for heart_id in self.ids}
        return export(self, files, self.path / COHORT_TABLE, out, format, **options)

    def to_pandas(self) -> DataFrame:
        """Its table as a `pandas.DataFrame`, indexed by id. It needs the `notebook` extra.

        Examples:
            >>> table = cohort.to_pandas()
            >>> largest = cohort[table.nlargest(2, "lv_volume_ml").index]
        """
        return frame_of(self.rows())

    def _repr_html_(self) -> str:
        from .workflows.showing import cohort_html

        return cohort_html(self)


class Model(StoredModel):
    """A population of shapes. `train` makes one, and `load_model` opens one.

    Examples:
        >>> model = vc.load_model()
    """

    def generate(
        self,
        n: int | None = None,
        *,
        seed: int | None = None,
        sampling: str | None = None,
        where: Where = None,
        strata: Iterable[Mapping[str, Any]] | None = None,
        fixed: Mapping[str, Any] | None = None,
        specification: Place | None = None,
        out: Place | None = None,
        workers: int | None = None,
        scheduler: str | None = None,
        overwrite: bool = False,
        progress: Progress = console,
    ) -> Cohort:
        """Draw a cohort of valid hearts.

        Args:
            n: How many.
            seed: The same seed gives the same cohort. By default it is 0.
            sampling: "population" (the default), "uniform", "space-filling" or "extremes:" and a measurement.
            where: A range, a target or a category for any of the model's `conditions`.
            strata: Each has a `share`, and optionally a `name` and a `where` of its own.
            fixed: A `study`, a `subject`, and the `parts` that every heart takes from that subject.
            specification: A file with any of the above, or a cohort's provenance.json. Arguments override it.
            out: A new or empty folder. Without it, the cohort lasts as long as its object.
            workers: The number of processes. By default there is one for each core.
            scheduler: The address of a Dask scheduler, whose workers then do the work.
            overwrite: Whether to replace an earlier cohort in `out`.
            progress: A function that receives each update.

        Examples:
            >>> large = model.generate(2, where={"lv_volume_ml": (150, 200)})
            >>> small_and_large = model.generate(
            ...     2,
            ...     strata=[
            ...         {"name": "small", "share": 1, "where": "lv_volume_ml=..110"},
            ...         {"name": "large", "share": 1, "where": "lv_volume_ml=150.."},
            ...     ],
            ... )
            >>> one_lv = model.generate(2, fixed={"study": study, "subject": study.usable()[0].id, "parts": "lv"})
        """
        from .workflows.generating import generate
        from .workflows.requesting import make_request

        request = make_request(
            self, specification, hearts=n, seed=seed, sampling=sampling, where=where, strata=strata, fixed=fixed
        )
        cohort = generate(
            self, request, out=out, workers=workers, scheduler=scheduler, overwrite=overwrite, progress=progress
        )
        return Cohort.viewing(cohort)

    def complete(
        self,
        study: Study | Place,
        *,
        parts: str | Iterable[str] | None = None,
        subjects: Iterable[str] | None = None,
        samples: int = 0,
        seed: int = 0,
        out: Place | None = None,
        overwrite: bool = False,
        progress: Progress = console,
    ) -> Cohort:
        """Give each subject its likeliest whole heart, lying where the subject does.

        Args:
            study: The subjects' study.
            parts: The parts to read, such as "lv,rv". By default all that a subject shows are read.
            subjects: The ids of those to complete. By default they are all that training would take.
            samples: The number of plausible alternatives to add for each subject.
            seed: The same seed gives the same alternatives.
            out: A new or empty folder. Without it, the cohort lasts as long as its object.
            overwrite: Whether to replace an earlier cohort in `out`.
            progress: A function that receives each update.

        Examples:
            >>> whole = model.complete(study, parts="lv,rv", subjects=[study.usable()[0].id])
        """
        from .workflows.completing import complete_study

        cohort = complete_study(
            self,
            open_study(study),
            parts=parts,
            subject_ids=subjects,
            samples=samples,
            seed=seed,
            out=out,
            overwrite=overwrite,
            progress=progress,
        )
        return Cohort.viewing(cohort)

    def explore(self, modes: Mapping[str, float], *, out: Place | None = None) -> Cohort:
        """Make a cohort of the one heart that lies so many standard deviations along some modes.

        Args:
            modes: Standard deviations by the name of a mode, which is a part and a number from 1 to 4.
            out: A new or empty folder. Without it, the cohort lasts as long as its object.

        Examples:
            >>> explored = model.explore({"lv 1": 2, "la 3": -1})
        """
        from .workflows.exploring import along_modes

        return Cohort.viewing(along_modes(self, modes, out))

    def chimaera(self, study: Study | Place, donors: Mapping[str, str], *, out: Place | None = None) -> Cohort:
        """Make a cohort of one heart from real subjects' parts. Its other parts are the model's average.

        Args:
            study: The donors' study.
            donors: A subject's id for each part that is taken from one.
            out: A new or empty folder. Without it, the cohort lasts as long as its object.

        Examples:
            >>> joined = model.chimaera(study, {"lv": study.usable()[0].id, "la": study.usable()[1].id})
        """
        from .workflows.exploring import from_donors

        return Cohort.viewing(from_donors(self, open_study(study), donors, out))


def load_study(path: Study | Place) -> Study:
    """Open a study.

    Args:
        path: Its folder.

    Examples:
        >>> same = vc.load_study(study.path)
    """
    return path if isinstance(path, Study) else Study(path)


def load_cohort(path: Cohort | Place) -> Cohort:
    """Open a cohort.

    Args:
        path: Its folder.

    Examples:
        >>> same = vc.load_cohort(cohort.path)
    """
    return path if isinstance(path, Cohort) else Cohort(path)


def load_model(path: Model | Place | None = None) -> Model:
    """Open a model.

    Args:
        path: Its folder, or the name of a bundled one. By default it is the bundled "tapered".

    Examples:
        >>> network = vc.load_model("independent")
    """
    return path if isinstance(path, Model) else Model.viewing(open_model(path))


@overload
def register(inputs: Inputs, *, dry_run: Literal[False] = False, **options: Any) -> Study: ...
@overload
def register(inputs: Inputs, *, dry_run: Literal[True], **options: Any) -> Inventory: ...
def register(  # type: ignore[misc]
    inputs: Inputs,
    *,
    labels: Labels = None,
    out: Place | None = None,
    model: Model | Place | None = None,
    atlas: Place | None = None,
    handedness: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    prune: bool = False,
    dry_run: bool = False,
    progress: Progress = console,
) -> Study | Inventory:
    """Fit the atlas to every subject in some inputs.

    Args:
        inputs: Files, folders or manifests. A `pandas.DataFrame` with a `file` column is a manifest too.
        labels: A scheme such as "acdc", a list such as "1=la_blood,2=lv_wall", a mapping, or the path of a
            colour table. Named labels need none.
        out: The study's folder. If it holds a study already, its finished subjects stay and the others join them.
            Without it, the study lasts as long as its object.
        model: A model whose atlas to use.
        atlas: An atlas's file. By default the bundled heart is used.
        handedness: "as-stored" or "mirrored", to state how the inputs' sources lie. By default they "vote".
        workers: The number of processes. By default there is one for each core.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        overwrite: Whether to replace a subject that the study holds with other data under the same id.
        prune: Whether to remove the study's subjects that the inputs lack.
        dry_run: Whether to fit and write nothing, and return an `Inventory` of what each label would be taken for.
        progress: A function that receives each update.

    Examples:
        >>> one = vc.register("segmentations/s0.nii.gz", labels="mmwhs")
    """
    from .workflows import listing_inputs, registering

    with as_files(inputs) as files:
        if dry_run:
            return listing_inputs.list_inputs(
                files,
                labels=labels,
                out=out,
                model=model,
                atlas=atlas,
                workers=workers,
                scheduler=scheduler,
                progress=progress,
            )
        study = registering.register(
            files,
            labels=labels,
            out=out,
            model=model,
            atlas=atlas,
            handedness=handedness,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            prune=prune,
            progress=progress,
        )
    return Study.viewing(study)


def train(
    studies: Studies,
    *,
    generator: str = "auto",
    out: Place | None = None,
    device: str = "auto",
    seed: int = 0,
    preset: str = "default",
    steps: int | None = None,
    resolution: int | None = None,
    include_review: bool = False,
    covariates: str | Iterable[str] | None = None,
    note: str = "",
    overwrite: bool = False,
    progress: Progress = console,
) -> Model:
    """Learn a population from the `ok` subjects of one or more studies.

    A run that was stopped resumes from its checkpoints when it is started again with the same `out`.

    Args:
        studies: A study or its folder, or several.
        generator: "auto", "tapered", "pca", "independent" or "dependent".
        out: A new or empty folder. Without it, the model lasts as long as its object.
        device: Where networks train: "auto", "cpu" or "cuda".
        seed: It decides the networks' first weights and their batches.
        preset: "default", or "paper" for the published schedule.
        steps: The networks' training steps, in place of the preset's.
        resolution: The number of the atlas's vertices that the generator sees.
        include_review: Whether to learn from the subjects that are marked for review too.
        covariates: What cohorts can later be asked for beside the source, such as "age,sex" or "none". By default they
            are the columns that can describe a group, and none that looks like names, dates or record numbers.
        note: A sentence that tells the model's users whom it knows.
        overwrite: Whether to replace an earlier model in `out`.
        progress: A function that receives each update.

    Examples:
        >>> baseline = vc.train(study, generator="pca", note="Five healthy adults.")
    """
    from .workflows import training

    model = training.train(
        studies,
        generator=generator,
        out=out,
        device=device,
        seed=seed,
        preset=preset,
        steps=steps,
        resolution=resolution,
        include_review=include_review,
        covariates=covariates,
        note=note,
        overwrite=overwrite,
        progress=progress,
    )
    return Model.viewing(model)


def evaluate(
    subject: Cohort | Model | Place,
    *,
    against: Study | Place,
    out: Place,
    model: Model | Place | None = None,
    training: Studies | None = None,
    overwrite: bool = False,
    progress: Progress = console,
) -> dict[str, Json]:
    """Compare hearts with real subjects. Writes report.html and metrics.json, and returns what the latter holds.

    The results name no subject.

    Args:
        subject: A cohort, or a model, of which 200 hearts are then drawn.
        against: The study of real subjects.
        out: A new or empty folder.
        model: The cohort's model, if it is not a bundled one. It adds the figures of generalisation.
        training: The studies that the model learnt from, in which to look for copies if `against` is another.
        overwrite: Whether to replace an earlier report in `out`.
        progress: A function that receives each update.

    Examples:
        >>> checks = vc.evaluate(cohort, against=study, out="report")["checks"]
    """
    from .workflows import evaluating

    return evaluating.evaluate(
        subject, against=against, out=out, model=model, training=training, overwrite=overwrite, progress=progress
    )


def experiment(
    studies: Studies,
    *,
    out: Place,
    samples: int = 100,
    device: str = "auto",
    seed: int = 0,
    preset: str = "default",
    steps: int | None = None,
    resolution: int | None = None,
    progress: Progress = console,
) -> dict[str, Json]:
    """Compute the paper's Tables I to IV in three folds. Writes them to tables.md, and returns them by title.

    If every subject is complete, partial data are emulated as in the paper. Otherwise they are the real ones.

    Args:
        studies: A study or its folder, or several.
        out: A new or empty folder, or that of an unfinished run, which then resumes.
        samples: The number of hearts to draw for each fold and method.
        device: Where networks train: "auto", "cpu" or "cuda".
        seed: It decides the folds, the networks' training and the draws.
        preset: "default", or "paper" for the published schedule.
        steps: The networks' training steps, in place of the preset's.
        resolution: The number of the atlas's vertices that the generators see.
        progress: A function that receives each update.

    Examples:
        >>> tables = vc.experiment(study, out="experiment")  # doctest: +SKIP
    """
    from .workflows.experiment import experiment as run_experiment

    return run_experiment(
        studies,
        out=out,
        samples=samples,
        device=device,
        seed=seed,
        preset=preset,
        steps=steps,
        resolution=resolution,
        progress=progress,
    )


def build_atlas(
    inputs: Place | Iterable[Place] | DataFrame,
    *,
    labels: Labels,
    out: Place,
    name: str | None = None,
    anatomy: Place | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    progress: Progress = console,
) -> Atlas:
    """Build the mean of some label maps, with their variation as the prior of the registration.

    It needs the `meshing` extra.

    Args:
        inputs: Files, folders or manifests, as for `register`.
        labels: The region of each label, such as "1=head,2=tail". If most are regions of the heart, the result is a
            heart, and the others are further parts of it. With "rodero", the inputs are that data set's mean mesh and
            folders of its subjects' points.
        out: The atlas's file.
        name: The organ's name, which begins the ids of generated shapes.
        anatomy: A JSON file that says what the regions mean and what to measure on them.
        workers: The number of processes. By default there is one for each core.
        scheduler: The address of a Dask scheduler, whose workers then do the work.
        overwrite: Whether to replace an earlier atlas at `out`.
        progress: A function that receives each update.

    Examples:
        >>> atlas = vc.build_atlas("hippocampi/", labels="1=head,2=tail", out="atlas.npz")  # doctest: +SKIP
    """
    from .workflows import atlas_building

    with as_files(inputs) as files:
        return atlas_building.build_atlas(
            files,
            labels=labels,
            out=out,
            name=name,
            anatomy=anatomy,
            workers=workers,
            scheduler=scheduler,
            overwrite=overwrite,
            progress=progress,
        )
