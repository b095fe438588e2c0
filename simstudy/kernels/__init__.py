"""Compiled loops: arrays in, arrays out.

A module here is imported when it is first used, as in ``kernels.sums.plane(...)``, so that nothing else waits for
numba.
"""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simstudy.kernels import cache as cache
    from simstudy.kernels import chain as chain
    from simstudy.kernels import controls as controls
    from simstudy.kernels import deconvolution as deconvolution
    from simstudy.kernels import jit as jit
    from simstudy.kernels import lasso as lasso
    from simstudy.kernels import lindsey as lindsey
    from simstudy.kernels import mixing as mixing
    from simstudy.kernels import moments as moments
    from simstudy.kernels import monotone as monotone
    from simstudy.kernels import parts as parts
    from simstudy.kernels import plugins as plugins
    from simstudy.kernels import poles as poles
    from simstudy.kernels import posterior as posterior
    from simstudy.kernels import random as random
    from simstudy.kernels import slab as slab
    from simstudy.kernels import strawderman as strawderman
    from simstudy.kernels import sums as sums
    from simstudy.kernels import surrogate as surrogate
    from simstudy.kernels import sweep as sweep
    from simstudy.kernels import threshold as threshold


def __getattr__(name: str) -> ModuleType:
    if not find_spec(f"{__name__}.{name}"):
        raise AttributeError(name)
    return import_module(f"{__name__}.{name}")
