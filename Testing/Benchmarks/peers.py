"""Coherent point drift from other libraries, given a head start: they begin aligned on the chambers' centroids."""

import numpy as np
import pycpd
import rustcpd
from scipy.interpolate import RBFInterpolator

from VirtualChimaeraLib.geometry.similarity import Similarity, radius_of
from VirtualChimaeraLib.geometry.smooth import farthest_points

POINTS_PER_CHAMBER = 500


def _rustcpd(target, source):
    moved = rustcpd.register_affine(target, source).points
    return rustcpd.register_deformable(target, moved, low_rank_method="pivoted_cholesky").points


def _pycpd(target, source):
    moved = pycpd.AffineRegistration(X=target, Y=source).register()[0]
    return pycpd.DeformableRegistration(X=target, Y=moved).register()[0]


PEERS = {
    "rustcpd, whole heart": (_rustcpd, True),
    "rustcpd, by chamber": (_rustcpd, False),
    "pycpd, by chamber": (_pycpd, False),
}


def fit_with_peer(name, atlas, evidence, chambers):
    """The atlas's points for each chamber: one warp for all, or one each, which tears the seams."""
    register, whole = PEERS[name]
    samples = evidence.samples
    targets = [samples.points[samples.structure == evidence.structures.index((region,))] for region in chambers]
    sources = [atlas.mesh.points[atlas.mesh.vertices_of([region])] for region in chambers]
    pose = Similarity.between(*(np.array([cloud.mean(axis=0) for cloud in clouds]) for clouds in (sources, targets)))
    targets, sources = (
        [cloud[farthest_points(cloud, POINTS_PER_CHAMBER)] for cloud in clouds] for clouds in (targets, sources)
    )

    def warp(target, source):
        centre, unit = target.mean(axis=0), radius_of(target)
        moved = register((target - centre) / unit, (pose(source) - centre) / unit) * unit + centre
        return RBFInterpolator(source, moved, kernel="thin_plate_spline")(atlas.mesh.points)

    return (
        [warp(np.concatenate(targets), np.concatenate(sources))] * len(chambers)
        if whole
        else list(map(warp, targets, sources))
    )
