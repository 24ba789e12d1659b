"""How true the hearts of a real, mixed study are: python Testing/Benchmarks/real_hearts.py [SECTION...]

The sections are fits, stacks, cohort, groups and yardsticks. Pictures go beside the studies, in the work folder.
"""

import json
import sys
import time

import numpy as np
from common import DATA, WORK, report
from igl import point_mesh_squared_distance
from real_studies import study_of
from scipy import ndimage
from stacks import stack_figures
from yardsticks import completion_errors, drawn_hearts, fold_models, telling_apart

import VirtualChimaeraLib as vc
from VirtualChimaeraLib.anatomy.measurements import ruler_of
from VirtualChimaeraLib.geometry.rasterise import rasterise
from VirtualChimaeraLib.geometry.similarity import Similarity, radius_of
from VirtualChimaeraLib.geometry.tetrahedra import scaled_jacobians
from VirtualChimaeraLib.pictures.shaded import render, sheet
from VirtualChimaeraLib.runtime.progress import silent

MIXTURE = {"acdc": 42, "rodero": 12, "hvsmr": 8, "decathlon": 13}
SIZES = ("lv_volume_ml", "rv_volume_ml", "la_volume_ml", "ra_volume_ml", "lv_mass_g")
ATLAS = vc.load_atlas()


def thinnest_mm(points, part):
    """From the outside of a part's wall to its blood."""
    outer, points = np.unique(ATLAS.mesh.interface(f"{part}_wall", "outside")), points.astype(float)
    return float(
        np.sqrt(point_mesh_squared_distance(points[outer], points, ATLAS.mesh.boundary([f"{part}_blood"]))[0].min())
    )


def walls(shapes):
    """The thinnest spots of any shape, with those of small ones scaled up to the atlas's size."""
    scales = [min(radius_of(points) / ATLAS.radius_mm, 1) for points in shapes]
    lv = [ruler_of(ATLAS).measure(points, ["lv_min_wall_thickness_mm"]).popitem()[1] for points in shapes]
    others = {f"{part}_mm": [thinnest_mm(points, part) for points in shapes] for part in ("rv", "la", "ra")}
    return {name: np.divide(own, scales) for name, own in {"lv_mm": lv, **others}.items()}


def exported(result, name):
    folder = result.export(WORK / name, format="vtu", overwrite=True, progress=silent)
    manifest = json.loads((folder / "manifest.json").read_text())
    sharing = sum(own["shares_connectivity"] for own in manifest["hearts"].values())
    return {"exported": len(manifest["hearts"]), "share_connectivity": sharing, "failed": len(manifest["failed"])}


def picture(name, hearts, views=((0, False), (180, False), (0, True)), columns=10):
    """`hearts` are (caption, points): each from the front, from behind and cut open, at one size."""
    tiles = []
    for start in range(0, len(hearts), columns):
        row = [hearts[index % len(hearts)] for index in range(start, start + min(columns, len(hearts)))]
        for turn, cut in views:
            for caption, points in row:
                upright = Similarity.between(points, ATLAS.mesh.points)(points) * ([-1, -1, 1] if turn else 1)
                tiles.append((render(ATLAS.mesh.moved_to(upright), ATLAS.anatomy, 190, 175, cut=cut), caption * cut))
    sheet(tiles, columns).save(WORK / f"{name}.png")


def body_of(mask, spacing_mm):
    """What a ball of 0.45 of the largest radius reaches, with half of its radius to spare."""
    (box,) = ndimage.find_objects(mask.view(np.uint8))
    depth = ndimage.distance_transform_edt(np.pad(mask[box], 1), spacing_mm)
    ball, body = 0.45 * depth.max(), np.zeros_like(mask)
    body[box] = mask[box] & (ndimage.distance_transform_edt(depth < ball, spacing_mm) <= 1.5 * ball)[1:-1, 1:-1, 1:-1]
    return body


def dice_of_bodies(study, subject):
    outline, heart = study.outline(subject.id), study.heart(subject.id)
    regions = rasterise(heart, outline.grid)
    for pool in ("lv_blood", "rv_blood", "la_blood", "ra_blood"):
        fit, label = regions == heart.regions.index(pool), outline.masks[pool]
        body = body_of(label, outline.grid.spacing_mm) if pool[1] == "a" else label
        yield 2 * (fit & body).sum() / (fit.sum() + body.sum())


def fits():
    for name in ("hvsmr", "toronto"):
        study = study_of(name)
        shapes = [study.positions(subject)[0] for subject in study.usable()]
        folded = sum(scaled_jacobians(ATLAS.filling(points), ATLAS.tetrahedra).min() <= 0 for points in shapes)
        dice = np.mean([list(dice_of_bodies(study, subject)) for subject in study.usable()], axis=0)
        atria_mm = min(thinnest_mm(points, part) for points in shapes for part in ("la", "ra"))
        report(
            name, subjects=len(study), ok=len(shapes), folded=folded, thinnest_atrium_mm=atria_mm, dice_of_bodies=dice
        )
        report(name, **exported(study, f"{name} export"))
    report("unusual", subjects=len(study := study_of("unusual")), ok=len(study.usable()))

    study = study_of("decathlon")
    atrium = ATLAS.mesh.vertices_of(["la_blood"])
    turns = [
        Similarity.between(study.positions(s)[0][atrium], ATLAS.mesh.points[atrium]).rotation for s in study.usable()
    ]
    left, _, right = np.linalg.svd(np.mean(turns, axis=0))
    angles = np.degrees(np.arccos(((turns * (left @ right)).sum(axis=(1, 2)) - 1) / 2))
    report("decathlon", subjects=len(study), ok=len(turns), farthest_from_the_usual_pose_deg=angles.max())

    study = study_of("acdc")
    report(
        "acdc",
        subjects=len(study),
        ok=len(study.usable()),
        thinnest_lv_mm=min(s.figures["lv_min_wall_thickness_mm"] for s in study.usable()),
    )
    for group in ("NOR", "HCM", "DCM"):
        rows = [subject.figures for subject in study.usable() if subject.covariates["group"] == group]
        report(
            f"acdc {group}",
            subjects=len(rows),
            fitted_over_labelled_volume=np.mean([own["lv_volume_ml"] / own["lv_labelled_volume_ml"] for own in rows]),
            fitted_over_labelled_mass=np.mean([own["lv_mass_g"] / own["lv_labelled_mass_g"] for own in rows]),
            with_a_wall_of_15_mm=sum(own["lv_max_wall_thickness_mm"] >= 15 for own in rows),
        )


def stacks():
    hvsmr = study_of("hvsmr")
    stack_figures(DATA, [hvsmr.positions(subject)[0] for subject in hvsmr.usable()])


def mixture():
    studies = [study_of(name).save(WORK / f"{name} share", overwrite=True) for name in MIXTURE]
    for study, count in zip(studies, MIXTURE.values(), strict=True):
        ids = [subject.id for subject in study.usable()]
        study.exclude(np.random.default_rng(0).permutation(ids)[count:].tolist())
    return studies


def cohort(count=300):
    model = vc.train(mixture(), out=WORK / "mixture model", overwrite=True, progress=silent)
    started = time.perf_counter()
    drawn = model.generate(count, out=WORK / "mixture cohort", overwrite=True, progress=silent)
    took, shapes = time.perf_counter() - started, [heart.points for heart in drawn]
    thinnest, atria = walls(shapes), [ATLAS.mesh.moved_to(points) for points in shapes]
    report("cohort", hearts=count, seconds=took, **{key: drawn.provenance[key] for key in ("redraws", "untangled")})
    report("cohort, thinnest", **{name: own.min() for name, own in thinnest.items()})
    report("cohort", la_sphericity_tenth_centile=np.quantile(list(map(atrial_sphericity, atria)), 0.1))
    report("cohort", **exported(drawn, "mixture export"))
    quality = np.array([(scaled_jacobians(ATLAS.filling(points), ATLAS.tetrahedra) < 0.2).mean() for points in shapes])
    worst = [
        (f"{drawn.ids[i]}\n{name} {own[i]:.2f}", shapes[i]) for name, own in thinnest.items() for i in own.argsort()[:2]
    ]
    picture("worst", worst + [(f"{drawn.ids[i]}\npoor {quality[i]:.1%}", shapes[i]) for i in quality.argsort()[-2:]])
    for start in (0, 20, 40):
        picture(f"hearts from {start}", list(zip(drawn.ids, shapes, strict=True))[start : min(start + 20, 50)])


def atrial_sphericity(heart):
    """The area of a sphere of its volume, over its own."""
    corners = heart.points[heart.boundary(["la_blood"])].astype(float)
    area = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1).sum() / 2
    return (36 * np.pi * (1000 * heart.volumes_ml()["la_blood"]) ** 2) ** (1 / 3) / area


def compare_group(title, virtual, real):
    names = [name for name in SIZES if all(name in own for own in real)]
    ours, theirs = (np.array([[own[name] for name in names] for own in rows]) for rows in (virtual, real))
    ratios = {"mean": ours.mean(axis=0) / theirs.mean(axis=0), "sd": ours.std(axis=0) / theirs.std(axis=0, ddof=1)}
    report(
        title,
        subjects=len(real),
        of=" ".join(names),
        **ratios,
        median_ra_ml=np.median([own["ra_volume_ml"] for own in virtual]),
    )


def groups(count=64):
    """Each fold's model draws for every group, and is compared with the subjects that it has not seen."""
    wanted = [{"group": name} for name in ("NOR", "DCM", "HCM", "MINF", "RV")]
    wanted += [{"source": name} for name in ("rodero", "hvsmr", "decathlon")]
    virtual, real = ({str(where): [] for where in wanted} for _ in range(2))
    for model, unseen in fold_models(list(MIXTURE), "tapered"):
        for where in wanted:
            virtual[str(where)] += [ruler_of(ATLAS).measure(own, SIZES) for own in drawn_hearts(model, where, count)]
            real[str(where)] += [
                s.figures for _, s in unseen if where.items() <= (s.covariates | {"source": s.source}).items()
            ]
    for title, rows in virtual.items():
        compare_group(title, rows, real[title])

    acdc, *others = mixture()
    for group in ("DCM", "HCM"):
        five = [
            subject for subject in acdc.subjects if subject.covariates["group"] == group and subject.status == "ok"
        ][-5:]
        acdc.exclude(s.id for s in acdc.subjects if s.covariates["group"] == group and s not in five)
        hearts = drawn_hearts(
            vc.train([acdc, *others], generator="tapered", progress=silent), {"group": group}, 2 * count
        )
        compare_group(
            f"five of {group}, as trained on",
            [ruler_of(ATLAS).measure(own, SIZES) for own in hearts],
            [s.figures for s in five],
        )


def yardsticks():
    for generator in ("tapered", "pca"):
        folds = list(fold_models(list(MIXTURE), generator))
        report(generator, completion_mm=np.mean([error for fold in folds for error in completion_errors(*fold)]))
        report(
            generator, **{f"auc_{name}": np.mean([telling_apart(*fold, name) for fold in folds]) for name in MIXTURE}
        )


if __name__ == "__main__":
    sections = {section.__name__: section for section in (fits, stacks, cohort, groups, yardsticks)}
    for name in sys.argv[1:] or sections:
        sections[name]()
