"""Names for arrays, by their shape and meaning. To a type checker they are all one type; they are for the reader."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]  # of a shape that no name below fits; a comment beside it gives that shape

type Point = Array  # (3,) a position or a direction
type Points = Array  # (N, 3) positions, directions or offsets; of an atlas's vertices, they are one shape
type Shapes = Array  # (B, N, 3) the same points in each of several shapes
type Triangles = Array  # (F, 3) indices of points
type Tetrahedra = Array  # (T, 4) indices of points
type Indices = Array  # (N,) whole numbers that pick entries of another array
type Mask = Array  # (N,) one Boolean for each entry of another array
type Values = Array  # (N,) one number for each entry of another array
type Matrix = Array  # (M, N)
type Code = Array  # (K,) the numbers from which a generator makes one shape
type Codes = Array  # (B, K)
type Voxels = Array  # (X, Y, Z) a label, a Boolean or a number for each voxel of a grid
